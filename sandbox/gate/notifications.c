#include "sandbox/gate/notifications.h"

#include <sys/ioctl.h>

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

void km_notifications_hasten(int notifications) {
    ioctl(notifications, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

bool km_call_receive(int notifications, struct seccomp_notif *call) {
    *call = (struct seccomp_notif){0};
    return ioctl(notifications, SECCOMP_IOCTL_NOTIF_RECV, call) == 0;
}

bool km_call_still_waits(int notifications, const struct seccomp_notif *call) {
    return ioctl(notifications, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

/* Both fail only if the caller has died. */
void km_call_fail(int notifications, const struct seccomp_notif *call, int failure) {
    struct seccomp_notif_resp answer = {.id = call->id, .error = -failure};
    ioctl(notifications, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void km_call_continue(int notifications, const struct seccomp_notif *call) {
    struct seccomp_notif_resp answer = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(notifications, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
