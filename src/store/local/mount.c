/* Tells a disk of this machine from a mount that others can reach too. */
#include <unistd.h>

#include "os/os.h"
#include "store/local/local.h"

bool local_is_mount(store *self) {
    local_store *local = (local_store *)self;
    int fd = local->place == PLACE_UNKNOWN ? os_open_to_examine(self->uri) : -1;
    if (fd >= 0) {
        local->place = os_is_own_disk(fd) ? PLACE_OWN_DISK : PLACE_MOUNT;
        close(fd);
    }
    return local->place == PLACE_MOUNT;
}
