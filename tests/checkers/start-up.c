/* Keeps LeakSanitizer from counting what libraries allocate as they load. GLib drops its first
 * table of quarks on purpose, and without frame pointers a suppression cannot tell that from our
 * leaks. */
#include <sanitizer/lsan_interface.h>

__attribute__ ((used, section (".preinit_array"))) static void (*const before_libraries) (
    void) = __lsan_disable;

__attribute__ ((constructor)) static void
after_libraries (void)
{
  __lsan_enable ();
}
