#include "base/error.h"

GQuark
gs_error_quark (void)
{
  return g_quark_from_static_string ("gpuseg-error-quark");
}
