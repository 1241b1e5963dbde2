/* Tells a disk of this machine from a mount that others can reach too. */
#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "store/local/local.h"

/* Any other kind counts as shared, which is always safe and only slower to notice a dead writer. */
bool local_is_own_disk(int fd) {
    static const uint32_t kinds[] = {
        0xEF53,     /* ext2, ext3 and ext4 */
        0x58465342, /* XFS */
        0x9123683E, /* Btrfs */
        0x2FC12FC1, /* ZFS */
        0xF2F52010, /* F2FS */
        0xCA451A4E, /* bcachefs */
        0x01021994, /* tmpfs */
        0x858458F6, /* ramfs */
        0x794C7630, /* overlayfs */
    };
    struct statfs system;
    if (fstatfs(fd, &system)) return false;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if ((uint32_t)system.f_type == kinds[i]) return true;
    }
    return false;
}

bool local_is_mount(store *self) {
    local_store *local = (local_store *)self;
    int fd = local->place == PLACE_UNKNOWN ? open(self->uri, O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0) {
        local->place = local_is_own_disk(fd) ? PLACE_OWN_DISK : PLACE_MOUNT;
        close(fd);
    }
    return local->place == PLACE_MOUNT;
}

int local_stat_fresh(int fd, const char *name, struct stat *out) {
    int flags = *name ? 0 : AT_EMPTY_PATH;
    struct statx refreshed;
    if (statx(fd, name, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &refreshed)) return -1;
    return fstatat(fd, name, out, flags);
}
