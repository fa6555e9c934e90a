/* The user's terminal: where it is, whose turn it is, and its modes. */
#pragma once

#include <stdbool.h>
#include <termios.h>

typedef struct {
    int input, output; /* -1 if there is no terminal, or none that can be used that way */
    bool is_held;      /* keymoat has made it raw */
    struct termios users_modes, held_modes;
} km_outer;

/* One that has hung up counts too. */
bool km_is_terminal(int fd);
bool km_modes_eq(const struct termios *a, const struct termios *b);
/* Whether "\n" goes out as "\r\n". */
bool km_modes_add_returns(const struct termios *modes);

/* Finds it among the standard descriptors. */
km_outer km_outer_open(void);
/* Also true for a terminal that is not keymoat's controlling one, as no job control applies there. */
bool km_outer_is_foreground(const km_outer *outer);
/* Makes keys arrive as they are typed. Output is raw too, unless `adds_returns`. Call it again to change
 * that. Until the release, a signal that kills keymoat restores the modes first, and `outer` must not move.
 */
void km_outer_hold(km_outer *outer, bool adds_returns);
/* Whether it is held, and no other program has set its own modes since. */
bool km_outer_has_held_modes(const km_outer *outer);
/* Restores the modes, unless another program has set its own meanwhile. */
void km_outer_release(km_outer *outer);
void km_outer_close(km_outer *outer);
