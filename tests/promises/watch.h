/* Judges the cards that reach a pad, and drives pipelines of cards. A wrong card fails the test. */
#pragma once

#include "gst/toys.h"
#include "promises/card.h"

/* All three elements, named "warp", "resize" and "segment". It takes the path gs_card_model(). */
#define GS_CHAIN_WITH(joint) \
  "gpuwarp name=warp rotation=180 off-edge-pixels=clamp " joint \
  " gpuresize name=resize add-borders=false ! capsfilter name=size caps-change-mode=delayed " \
  "caps=video/x-raw,width=82,height=72 " joint " " GS_CARD_SEGMENTER \
  " name=segment render=replace background-color=0xff20a0c0"
#define GS_CHAIN GS_CHAIN_WITH ("!")
#define GS_QUEUED_CHAIN GS_CHAIN_WITH ("! queue max-size-buffers=3 !")

/* What that does to a card, and what nothing does. */
extern const GsCardLook gs_chain_look, gs_plain_look;

/* gs_rig_init(), and registering cardsrc. */
void gs_cards_init (int *argc, char ***argv);

/* The path of a trained network, or of a toy on PoCL, which compiles slowly. NULL after a skip. */
char *gs_real_model (GsDevice *device);

/* Card @number, at its time, in ordinary memory: RGBA at 96x64. */
GstSample *gs_card_sample (guint number);

/* Fails the test unless @sample is card @number. */
void gs_card_check (GstSample *sample, guint number, const GsCardLook *look);

/* Pushes @count cards into "in", and then adds what "out" gives to @outputs, without a look. */
void gs_cards_exchange (GsRig *rig, guint count, GPtrArray *outputs);

/* Checks and drops @outputs, which are the last cards pushed. */
void gs_cards_check_last (GsRig *rig, GPtrArray *outputs, const GsCardLook *look);

GPtrArray *gs_samples_new (void);

/* Borrowed. */
GstPad *gs_rig_pad (GsRig *rig, const char *element, const char *pad);

/* Waits until *@count is at least @wanted. Fails the test on an error or a hang. */
void gs_rig_await (GsRig *rig, const _Atomic guint *count, guint wanted);

typedef struct {
  GsCardLook look;
  guint holds; /* frames that are kept, as by an encoder, and judged only when they are let go */

  _Atomic guint count; /* frames so far */
  guint next;          /* the card that is due; each segment event sets it */
  int step;            /* from one card to the next: -1 in a segment that plays backwards */
  GQueue held;
} GsWatch;

/* Watches @pad, and lives as long. Every card must come, in order. */
GsWatch *gs_watch_pad (GstPad *pad, const GsCardLook *look);

/* The same for the sink pad of the element @name. */
GsWatch *gs_watch_new (GsRig *rig, const char *name, const GsCardLook *look);
