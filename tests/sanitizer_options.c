/* The sanitizers' settings in the keymoat binary, whose processes have no environment to read them from. */

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

/* The leak check needs ptrace and /proc, which a confined process lacks; the unit tests keep it.
 * Every fatal signal is reported, since standard error is all that the tests see of a child's crash. */
const char *__asan_default_options(void) {
    return "detect_leaks=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1";
}

const char *__ubsan_default_options(void) {
    return "print_stacktrace=1";
}
