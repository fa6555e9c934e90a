#include "sandbox/gvisor/line.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

/* Not 127.0.0.1, where a published port would lead to it. The port is above those that are handed out. */
enum { ADDRESS = 0x7f6b6d01, PORT = 61999 };

static struct sockaddr_in meeting_point(void) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr = {htonl(ADDRESS)}};
}

static bool switch_on(int socket, int level, int option) {
    return setsockopt(socket, level, option, &(int){1}, sizeof(int)) == 0;
}

KM_RESULT km_line_listen(int *listener, km_error *err) {
    struct sockaddr_in address = meeting_point();
    *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*listener < 0 || !switch_on(*listener, SOL_SOCKET, SO_REUSEADDR) ||
        bind(*listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(*listener, 1) < 0)
        return km_fail_errno(err, "cannot listen for gVisor");
    return KM_OK;
}

KM_RESULT km_line_accept(int listener, int *line, km_error *err) {
    *line = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (*line < 0 || !switch_on(*line, IPPROTO_TCP, TCP_NODELAY))
        return km_fail_errno(err, "cannot accept gVisor's connection");
    return KM_OK;
}

KM_RESULT km_line_dial(int *line, km_error *err) {
    struct sockaddr_in address = meeting_point();
    *line = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*line < 0 || !switch_on(*line, IPPROTO_TCP, TCP_NODELAY) ||
        connect(*line, (struct sockaddr *)&address, sizeof address) < 0)
        return km_fail_errno(err, "cannot connect to keymoat");
    return KM_OK;
}

void km_line_say(int line, km_word_kind kind, int value) {
    km_word word = {(int32_t)kind, value};
    send(line, &word, sizeof word, MSG_NOSIGNAL);
}

/* A word is sent whole, and so small that it arrives whole. Older gVisor has no MSG_WAITALL. */
bool km_line_hear(int line, km_word *word) {
    return recv(line, word, sizeof *word, 0) == sizeof *word;
}
