/* Usage: musl_get HOST. Asks for / at the first address of either family, and prints the whole reply. */
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const struct addrinfo any_family = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    if (argc != 2 || getaddrinfo(argv[1], "80", &any_family, &found) != 0)
        return 1;
    int fd = socket(found->ai_family, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, found->ai_addr, found->ai_addrlen) < 0)
        return 2;
    printf("%s\n", found->ai_family == AF_INET && found->ai_next == NULL ? "IPv4 only" : "other addresses");
    dprintf(fd, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", argv[1]);
    char block[4096];
    for (ssize_t count; (count = read(fd, block, sizeof block)) > 0;)
        printf("%.*s", (int)count, block);
    return 0;
}
