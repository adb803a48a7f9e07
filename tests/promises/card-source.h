/* The element "cardsrc": a seekable source of the cards of card.h, at 25 frames a second.
 *
 * frames         where the stream ends (0: never)
 * is-live        does not preroll, and has a latency; a sink that syncs sets the pace
 * memory         "offered": downstream's pool, if there is one; "ordinary"; "dmabuf"
 * max-buffers    the pool's fixed size, as a camera's (0: no limit)
 * spare-buffers  sizes the pool to what downstream asks for and this many more, as a decoder does
 */
#pragma once

#include <gst/gst.h>

void gs_card_source_register (void);

/* DMABuf memory over anonymous files, which map as the real thing does. */
GstAllocator *gs_dmabuf_allocator_new (void);
