/* An exec, as it is shown. */
#include "audit/urls.h"
#include "base/memory.h"
#include "base/text.h"
#include "proxy/approvals/matter.h"

/* Announcements go further than `pending` does, so they say no more than the log. */
static void add_to_summary(km_matter *matter, const char *lead, km_slice word) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    KM_AUTO(km_buffer_drop) km_buffer stripped = {0};
    km_urls_add_stripped(&stripped, km_mask_apply(matter->mask, word, &scratch));
    km_buffer_add_text(&matter->summary, lead);
    km_text_add_word(&matter->summary, km_buffer_slice(&stripped));
}

static km_slice last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return km_slice_of(slash != NULL ? slash + 1 : path);
}

/* A program may go by the name that it is called: as git-push, git pushes. */
static void summarise_program(km_matter *matter, const km_exec_facts *facts) {
    const char *path = facts->program.path != NULL ? facts->program.path : "(unknown)";
    add_to_summary(matter, "", km_slice_of(path));
    if (facts->argv.count == 0 || km_slice_eq(last_part(facts->argv.items[0]), last_part(path)))
        return;
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    KM_AUTO(km_buffer_drop) km_buffer name = {0}; /* a key or a query may have a slash */
    km_urls_add_stripped(&name, km_mask_apply(matter->mask, km_slice_of(facts->argv.items[0]), &scratch));
    add_to_summary(matter, " (as ", last_part(km_buffer_text(&name)));
    km_buffer_add_byte(&matter->summary, ')');
}

static void add_arguments(km_matter *matter, const km_strings *argv) {
    json_t *shown = km_must(json_array());
    for (size_t i = 0; i < argv->count; i++) {
        km_slice argument = km_slice_of(argv->items[i]);
        json_array_append_new(shown, km_matter_masked(matter, argument));
        km_matter_narrow(matter, argument);
        if (i > 0)
            add_to_summary(matter, " ", argument);
    }
    json_object_set_new(matter->shown, "argv", shown);
}

km_matter km_matter_of_exec(const km_run *run, const km_exec_facts *facts, const char *script,
                            const char *folder) {
    km_matter matter = km_matter_begin(run, "exec");
    const char *const names[] = {"program", "script", "folder"};
    const char *const paths[] = {facts->program.path, script, folder};
    for (size_t i = 0; i < KM_COUNT(paths); i++) {
        km_matter_narrow(&matter, km_slice_of(paths[i] != NULL ? paths[i] : ""));
        if (paths[i] != NULL)
            km_matter_show(&matter, names[i], km_slice_of(paths[i]));
    }
    summarise_program(&matter, facts);
    add_arguments(&matter, &facts->argv);
    if (facts->program.is_writable || (script != NULL && !facts->is_script_fixed))
        km_matter_show(
            &matter, "caveat",
            KM_SLICE("the sandbox can change the program or its script, also after you have read it"));
    km_buffer_format(&matter.scope, "%s, with exactly these arguments, in %s",
                     km_buffer_text(&matter.summary), folder != NULL ? folder : "(unknown)");
    km_matter_end(&matter);
    return matter;
}
