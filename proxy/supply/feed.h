/* A feed has the keeper read one source, and again whenever that is due: a file when it has changed, a
 * command after `refresh`, before its key expires, or after a 401. It spaces out its tries, whatever it is
 * asked. */
#pragma once

#include "proxy/keeper/reading.h"
#include "proxy/supply/supply.h"

typedef struct km_feed km_feed;

/* Gets each new reading, whose required values are there. It takes those that it wants with km_reading_take.
 * A failure counts as the source's. It is never called for an optional secret that is missing at launch. */
typedef km_status km_take_fn(km_supply *supply, km_reading *reading, km_error *err);

/* `source` is one of the two in the supply's spec. Nothing is read until it is awaited. */
km_feed *km_feed_new(km_supply *supply, const km_source *source, km_take_fn *take);
void km_feed_free(km_feed *feed);

/* Serves both `load` and `ready`. KM_FLOW_NEXT means that the last reading taken is good to use. */
km_flow km_feed_await(km_feed *feed, km_waiter waiter, km_error *err);
/* The secret is optional, and its source was missing at launch. It stays so. */
bool km_feed_is_absent(const km_feed *feed);
/* Its source is a file, and not a pipe. */
bool km_feed_has_ordinary_file(const km_feed *feed);
/* From within `take`: this reading is of no use after so long. */
void km_feed_expire_in(km_feed *feed, uint64_t ms);
/* An origin refused what was read. `since_ms` is as in `on_rejected`. */
void km_feed_doubt(km_feed *feed, uint64_t since_ms);
