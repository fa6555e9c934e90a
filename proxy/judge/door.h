/* `judge.return`: the address to which a judge sends the requests that it allows. */
#pragma once

#include "proxy/door.h"

km_door_host km_return_welcome;
