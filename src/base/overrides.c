#include "base/overrides.h"

#include <stdlib.h>
#include <string.h>

static clb_override *find_key(clb_overrides *all, const char *setting) {
#define FIND(key) \
  if (strncmp(setting, #key "=", sizeof #key) == 0) return &all->key;
  CLB_OVERRIDES(FIND)
  return NULL;
}

clb_status clb_overrides_parse(const char *text, clb_overrides *out, clb_error *err) {
  *out = (clb_overrides){0};
  for (; text != NULL; text = strchr(text, ',')) {
    text += strspn(text, ",");
    if (*text == '\0') break;
    clb_override *choice = find_key(out, text);
    if (choice == NULL) {
      return clb_fail(err, CLB_BAD_INPUT, "The variable CLBAYES_TUNING cannot hold \"%.*s\".",
                      (int)strcspn(text, ","), text);
    }
    if (!choice->is_set) *choice = (clb_override){true, strtoull(strchr(text, '=') + 1, NULL, 10)};
  }
  return CLB_OK;
}
