#include "sandbox/attach/links.h"

#include <net/if.h>

#include "tests/unit/sandbox/rig.h"

static void only_a_fallback_device_that_is_down_is_inert(void **state) {
    (void)state;
    assert_true(km_link_is_inert(KM_SLICE("tunl0"), KM_SLICE("ipip"), IFF_NOARP));
    assert_true(km_link_is_inert(KM_SLICE("sit0"), KM_SLICE("sit"), IFF_NOARP));
    assert_false(km_link_is_inert(KM_SLICE("sit0"), KM_SLICE("sit"), IFF_NOARP | IFF_UP));
    assert_false(km_link_is_inert(KM_SLICE("sit0"), KM_SLICE("veth"), 0));
    assert_false(km_link_is_inert(KM_SLICE("tunl1"), KM_SLICE("ipip"), IFF_NOARP));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_fallback_device_that_is_down_is_inert)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
