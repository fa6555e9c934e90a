/* Where the user's policy and logs are, by the environment. Each result is absolute and is to be freed. */
#pragma once

/* NULL if the user has no home. */
char *km_place_config_folder(void);
char *km_place_state_folder(void);
/* `path`, from the working directory; NULL if that is gone. */
char *km_place_absolute(const char *path);
/* The system's roots. NULL if the machine has none; `upstream.ca` may still give some. */
char *km_place_roots(void);
