/* The page's rankings of hosts, and its table of where keys went. */
#pragma once

#include "audit/report/tally.h"

void km_hosts_draw(km_buffer *out, km_tally *tally);
void km_keys_draw(km_buffer *out, km_tally *tally);
