#include "proxy/machine.h"

enum { FRESH_FOR_MS = 5000 };

void km_machine_drop(km_machine *machine) {
    km_resolver_settings_drop(&machine->resolver);
    machine->resolver = (km_resolver_settings){0};
    km_buffer_drop(&machine->hosts_file);
    km_buffer_drop(&machine->own_addresses);
}

static KM_RESULT take_answer(km_machine *machine, const km_keeper_answer *answer, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer resolv_conf = {0};
    KM_TRY(km_keeper_answer_read(answer, 0, &resolv_conf, err));
    km_resolv_conf_parse(km_buffer_slice(&resolv_conf), &machine->resolver);
    KM_TRY(km_keeper_answer_read(answer, 1, &machine->hosts_file, err));
    return km_keeper_answer_read(answer, 2, &machine->own_addresses, err);
}

static void on_answer(void *owner, km_keeper_answer *answer) {
    km_machine *machine = owner;
    km_machine_drop(machine);
    machine->failure.code = take_answer(machine, answer, &machine->failure).code;
    machine->is_asking = false;
    machine->stale_at_ms = km_loop_now_ms(machine->loop) + FRESH_FOR_MS;
    km_queue_wake(&machine->waiting, machine->loop);
}

bool km_machine_is_fresh(km_machine *machine, km_job *job) {
    if (km_loop_now_ms(machine->loop) < machine->stale_at_ms)
        return true;
    if (!machine->is_asking)
        km_keeper_ask(machine->keeper, (km_keeper_request){.ask = KM_ASK_MACHINE}, on_answer, machine);
    machine->is_asking = true;
    km_queue_add(&machine->waiting, job);
    return false;
}

km_own_addresses km_machine_own_addresses(const km_machine *machine) {
    km_slice bytes = km_buffer_slice(&machine->own_addresses);
    return (km_own_addresses){(const km_address *)bytes.ptr, bytes.len / sizeof(km_address)};
}
