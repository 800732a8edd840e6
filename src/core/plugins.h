/* Finds and opens plug-ins' shared libraries. */
#ifndef FR_CORE_PLUGINS_H
#define FR_CORE_PLUGINS_H

#include <ferrule/ferrule.h>

/* The plug-in of a type that Ferrule itself provides. */
fr_status fr_open_built_in(const char *type, fr_plugin_entry *entry);
/* Registers those in FERRULE_PLUGINS and in Ferrule's own folder, once. */
void fr_discover_plugins(void);
bool fr_plugin_failure_at(size_t index, fr_absence *failure);

#endif
