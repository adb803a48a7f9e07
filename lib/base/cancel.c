#include "base/cancel.h"

#include "base/error.h"

static _Thread_local const atomic_bool *current;

const atomic_bool *
gs_cancel_swap (const atomic_bool *flag)
{
  const atomic_bool *before = current;

  current = flag;
  return before;
}

const atomic_bool *
gs_cancel_get (void)
{
  return current;
}

gboolean
gs_cancel_check (GError **error)
{
  return !current || !*current || gs_fail (error, GS_ERROR_CANCELLED, "the build was cancelled");
}
