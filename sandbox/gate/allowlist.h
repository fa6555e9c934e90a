/* System calls by name, between spaces. Not every architecture has each. */
#pragma once

/* Allowed whatever their arguments. */
extern const char km_plain_calls[];
/* These write to another process, or take its descriptors. */
extern const char km_steering_calls[];
