/* The launcher's end of a seccomp filter: calls that wait for an answer. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* Asks a newer kernel to switch straight between caller and launcher. */
void km_notifications_hasten(int notifications);
/* Call it only when poll says that one is there. False if its caller has given up meanwhile. */
bool km_call_receive(int notifications, struct seccomp_notif *call);
/* While it waits, its caller's number is no other thread's. */
bool km_call_still_waits(int notifications, const struct seccomp_notif *call);
void km_call_fail(int notifications, const struct seccomp_notif *call, int failure);
void km_call_continue(int notifications, const struct seccomp_notif *call);
