/* Which hosts are cloud metadata services, and which addresses are private. */
#pragma once

#include "rules/decide.h"

/* A metadata address in any form, a metadata name, or a subdomain of one. */
bool km_host_is_metadata(const km_host *host);
/* Is it, or an IPv4 address inside it, private or the machine's own, and outside the task's `private`? */
bool km_address_is_off_limits(const km_task *task, const km_address *address, km_own_addresses own);
