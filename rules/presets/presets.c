#include "rules/presets/presets.h"

#include "base/embed.h"
#include "base/spelling.h"
#include "rules/presets/blanks.h"

KM_EMBED(km_preset_anthropic, "rules/presets/anthropic.yaml");
KM_EMBED(km_preset_openai, "rules/presets/openai.yaml");
KM_EMBED(km_preset_gemini, "rules/presets/gemini.yaml");
KM_EMBED(km_preset_claude_code, "rules/presets/claude-code.yaml");
KM_EMBED(km_preset_codex, "rules/presets/codex.yaml");
KM_EMBED(km_preset_github, "rules/presets/github.yaml");
KM_EMBED(km_preset_huggingface, "rules/presets/huggingface.yaml");
KM_EMBED(km_preset_npm, "rules/presets/npm.yaml");
KM_EMBED(km_preset_pypi, "rules/presets/pypi.yaml");

const km_preset km_presets[KM_PRESET_COUNT] = {
    {"anthropic", km_preset_anthropic, .needs_key = true, .variables = "ANTHROPIC_API_KEY"},
    {"openai", km_preset_openai, .needs_key = true, .variables = "OPENAI_API_KEY"},
    {"gemini", km_preset_gemini, .needs_key = true, .variables = "GEMINI_API_KEY GOOGLE_API_KEY"},
    {"claude-code", km_preset_claude_code, .needs_key = true,
     .variables = "ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN"},
    {"codex", km_preset_codex, .needs_key = true, .variables = "CODEX_API_KEY"},
    {"github", km_preset_github, .variables = "GITHUB_TOKEN GH_TOKEN"},
    {"huggingface", km_preset_huggingface, .variables = "HF_TOKEN"},
    {"npm", km_preset_npm, KM_CLIENT_NPM, .variables = ""},
    {"pypi", km_preset_pypi, KM_CLIENT_PIP, .variables = ""},
};

KM_RESULT km_preset_find(km_slice name, const km_preset **out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer known = {0};
    km_guess guess = {.typed = name};
    for (size_t i = 0; i < KM_PRESET_COUNT; i++) {
        if (km_slice_eq_nocase(name, km_slice_of(km_presets[i].name))) {
            *out = &km_presets[i];
            return KM_OK;
        }
        km_guess_offer(&guess, km_slice_of(km_presets[i].name));
        km_buffer_format(&known, "%s%s", i > 0 ? ", " : "", km_presets[i].name);
    }
    return km_fail(err, KM_E_USAGE, "there is no preset '%.*s'; there are %s%s",
                   KM_SLICE_ARGS(km_slice_take(name, 40)), km_buffer_text(&known),
                   km_guess_hint(&guess).text);
}

km_slice km_preset_summary(const km_preset *preset) {
    km_slice rest = km_slice_skip(km_slice_of(preset->source), strlen("# "));
    return km_slice_cut(&rest, '\n');
}

KM_RESULT km_preset_write(const km_preset *preset, const char *registry, km_buffer *out, km_error *err) {
    if (preset->client != KM_CLIENT_NONE)
        return km_blanks_fill(km_slice_of(preset->source), registry, out, err);
    km_buffer_add_text(out, preset->source);
    return KM_OK;
}
