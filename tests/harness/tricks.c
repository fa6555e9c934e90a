/* Usage: tricks TRICK ARGUMENT...
 * The ways of starting a program that a shell doesn't offer. Prints the error if the exec fails. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RACES = 150, RIVALS = 4, TEXT_BYTES = 256 };

static void execute_descriptor(int fd, char **argv) {
    syscall(SYS_execveat, fd, "", argv, environ, AT_EMPTY_PATH);
}

/* PROGRAM ARGUMENT... */
static void from_memory(char **words) {
    int copy = memfd_create("copy", 0);
    sendfile(copy, open(words[0], O_RDONLY), NULL, 1 << 30);
    execute_descriptor(copy, words);
}

static void from_descriptor(char **words) {
    execute_descriptor(open(words[0], O_PATH), words);
}

/* FOLDER NAME ARGUMENT... */
static void from_folder(char **words) {
    syscall(SYS_execveat, open(words[0], O_PATH), words[1], words + 1, environ, 0);
}

/* PROGRAM NAME ARGUMENT... */
static void under_name(char **words) {
    execv(words[0], words + 1);
}

static void undumpable(char **words) {
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    execv(words[0], words);
}

static void *execute(void *argv) {
    execv(*(char **)argv, argv);
    return NULL;
}

static void from_threads(char **words) {
    pthread_t threads[RIVALS];
    for (size_t i = 0; i < RIVALS; i++)
        pthread_create(&threads[i], NULL, execute, words);
    for (size_t i = 0; i < RIVALS; i++)
        pthread_join(threads[i], NULL);
    errno = EACCES;
}

static char contested[TEXT_BYTES];
static _Atomic bool is_flipping;

/* Yields with each text in place, so that both are met on one processor too. */
static void *flip(void *texts) {
    for (unsigned long turn = 0; turn < 1UL << 24; turn++) {
        snprintf(contested, sizeof contested, "%s", ((char **)texts)[turn % 2]);
        is_flipping = true;
        sched_yield();
    }
    return NULL;
}

/* ONE OTHER PROGRAM [ARGUMENT]: a thread keeps rewriting the word "?" as ONE and OTHER during each exec.
 * With no such word, it rewrites the environment's only entry. */
static void race(char **words) {
    char *environment[] = {contested, NULL};
    for (char **word = words + 2; *word != NULL; word++) {
        if (strcmp(*word, "?") == 0) {
            *word = contested;
            environment[0] = NULL;
        }
    }
    for (int round = 0; round < RACES; round++) {
        if (fork() == 0) {
            pthread_t rival;
            pthread_create(&rival, NULL, flip, words);
            while (!is_flipping)
                sched_yield();
            char *argv[] = {words[2] != contested ? words[2] : words[0], words[3], NULL};
            execve(words[2], argv, environment);
            _exit(0);
        }
        wait(NULL);
    }
    exit(0);
}

/* NUMBER ARGUMENT...: makes that system call, with numbers as its arguments. */
static void call(char **words) {
    long numbers[4] = {0};
    for (size_t i = 0; i < 4 && words[i] != NULL; i++)
        numbers[i] = strtol(words[i], NULL, 0);
    errno = 0;
    syscall(numbers[0], numbers[1], numbers[2], numbers[3], 0L, 0L, 0L);
}

/* Opens its own memory for writing, as it could a child's. */
static void open_memory(char **words) {
    (void)words;
    errno = open("/proc/self/mem", O_RDWR) < 0 ? errno : 0;
}

static const struct {
    const char *name;
    void (*run)(char **words);
} tricks[] = {{"memfd", from_memory},
              {"descriptor", from_descriptor},
              {"folder", from_folder},
              {"named", under_name},
              {"undumpable", undumpable},
              {"threads", from_threads},
              {"race", race},
              {"call", call},
              {"memory", open_memory}};

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < sizeof tricks / sizeof tricks[0]; i++) {
        if (strcmp(argv[1], tricks[i].name) == 0) {
            tricks[i].run(argv + 2);
            puts(errno == 0 ? "OK" : strerrorname_np(errno));
            return 0;
        }
    }
    return 2;
}
