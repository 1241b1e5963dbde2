/* The one public function of a monitor that returns text. The others are in monitor/monitor.c, since the layers between
 * call them too. */
#include "monitor/monitor.h"

#include "api/arguments.h"

parka_status parka_monitor_metrics(parka_monitor *monitor, char **out_text, parka_error *err) {
    API_REQUIRE(monitor, err);
    API_REQUIRE(out_text, err);
    buf text = {.mem = monitor->a.mem};
    monitor_put_metrics(monitor, &text);
    return api_text_out(&text, out_text, err);
}
