#include "store/settings.h"

#include <math.h>
#include <stdio.h>

#define LARGEST_COUNT 0x1p53

const td_setting_rule td_setting_rules[TD_SETTING_COUNT] = {
#define X(option, name, tag, form, ...) {#name, tag, form, {__VA_ARGS__}},
    TD_SETTINGS(X)
#undef X
};

const td_settings td_no_settings;

size_t td_settings_count(const td_settings *settings)
{
    size_t count = 0;
    for (size_t i = 0; settings && i < TD_SETTING_COUNT; i++) {
        count += settings->all[i].given;
    }
    return count;
}

/* -1 if it is none of them. */
static int find_word(const td_setting_rule *rule, td_str text)
{
    for (int i = 0; text.data && rule->words[i]; i++) {
        if (td_str_is(text, rule->words[i])) {
            return i;
        }
    }
    return -1;
}

typedef struct shown {
    char text[96];
} shown;

static shown show(const td_setting *setting)
{
    shown result;
    if (setting->text.data) {
        snprintf(result.text, sizeof result.text, "\"%.*s\"", (int)TD_MIN(setting->text.size, 80),
                 setting->text.data);
    } else {
        snprintf(result.text, sizeof result.text, "%.16g", setting->number);
    }
    return result;
}

static bool has_form(const td_setting *setting, td_setting_form form)
{
    double number = setting->number;
    if (setting->text.data) {
        return form == TD_TAKES_TEXT && setting->text.size > 0 && td_utf8_valid(setting->text);
    }
    return isfinite(number) && number >= 0 &&
           (form == TD_TAKES_NUMBER || (form == TD_TAKES_POSITIVE && number > 0) ||
            (form == TD_TAKES_COUNT && number == floor(number) && number <= LARGEST_COUNT));
}

td_code td_setting_check(size_t which, const td_setting *setting, td_error *err)
{
    static const char *const forms[] = {
        [TD_TAKES_WORD] = "",
        [TD_TAKES_TEXT] = "a name",
        [TD_TAKES_NUMBER] = "a finite number of at least 0",
        [TD_TAKES_POSITIVE] = "a finite number above 0",
        [TD_TAKES_COUNT] = "a whole number of at least 0",
    };
    const td_setting_rule *rule = &td_setting_rules[which];
    if (!setting->given || find_word(rule, setting->text) >= 0 || has_form(setting, rule->form)) {
        return TD_OK;
    }
    td_error_set(err, TD_ERR_INVALID, "expected %s", forms[rule->form]);
    for (int i = 0; rule->words[i]; i++) {
        td_error_append(err, "%s\"%s\"", i || rule->form != TD_TAKES_WORD ? " or " : "",
                        rule->words[i]);
    }
    return td_error_append(err, ", got %s", show(setting).text);
}

td_code td_settings_check_spec(const td_settings *settings, const td_spec *spec, td_error *err)
{
    if (!settings || !settings->episode.given || td_spec_is_open(spec)) {
        return TD_OK;
    }
    td_member_key key = {.name = settings->episode.text};
    const td_spec *member = NULL;
    if (td_spec_find_field(spec, (td_member_keys){&key, 1}, &member, err) != TD_OK) {
        return td_error_prefix(err, "episode names a member of a record");
    }
    if (member->structure != TD_ARRAY || member->shape.rank > 0 ||
        (member->dtype != TD_DTYPE_UNKNOWN && !td_dtype_is_integer(member->dtype))) {
        return td_fail(err, TD_ERR_INVALID, "episode names \"%.*s\", which is not a scalar integer",
                       TD_STR_ARG(key.name));
    }
    return TD_OK;
}

td_code td_settings_check(const td_settings *settings, const td_spec *spec, int64_t max_rows,
                          td_error *err)
{
    if (!settings) {
        return TD_OK;
    }
    for (size_t i = 0; i < TD_SETTING_COUNT; i++) {
        if (td_setting_check(i, &settings->all[i], err) != TD_OK) {
            return td_error_prefix(err, "%s", td_setting_rules[i].name);
        }
    }
    if (!max_rows && find_word(&td_setting_rules[TD_SETTING_ON_FULL], settings->on_full.text) > 0) {
        return td_fail(err, TD_ERR_INVALID, "on_full %s needs max_rows",
                       show(&settings->on_full).text);
    }
    if (max_rows && settings->sample_after.number > (double)max_rows) {
        return td_fail(err, TD_ERR_INVALID, "a max_rows of %lld can never hold sample_after, %s",
                       (long long)max_rows, show(&settings->sample_after).text);
    }
    if (settings->sample_slack.given && !settings->samples_per_insert.given) {
        return td_fail(err, TD_ERR_INVALID, "sample_slack needs samples_per_insert");
    }
    return td_settings_check_spec(settings, spec, err);
}

td_code td_settings_check_same(const td_settings *held, const td_settings *asked, td_error *err)
{
    for (size_t i = 0; asked && i < TD_SETTING_COUNT; i++) {
        const td_setting_rule *rule = &td_setting_rules[i];
        td_setting has = (held ? held : &td_no_settings)->all[i], wants = asked->all[i];
        if (!has.given && rule->form == TD_TAKES_WORD) {
            has = (td_setting){.given = true, .text = td_str_from(rule->words[0])};
        }
        if (wants.given && !has.given) {
            return td_fail(err, TD_ERR_EXISTS, "it exists with no %s, not %s", rule->name,
                           show(&wants).text);
        }
        if (wants.given && (!td_str_equal(has.text, wants.text) || has.number != wants.number)) {
            return td_fail(err, TD_ERR_EXISTS, "it exists with %s %s, not %s", rule->name,
                           show(&has).text, show(&wants).text);
        }
    }
    return TD_OK;
}

size_t td_settings_size(const td_settings *settings)
{
    size_t size = settings ? sizeof *settings : 0;
    for (size_t i = 0; settings && i < TD_SETTING_COUNT; i++) {
        size += settings->all[i].text.size;
    }
    return size;
}

const td_settings *td_settings_keep(const td_settings *settings, void *memory)
{
    td_settings *kept = memory;
    char *texts = (char *)(kept + 1);
    *kept = *settings;
    for (size_t i = 0; i < TD_SETTING_COUNT; i++) {
        td_str *text = &kept->all[i].text;
        if (text->data) {
            kept->all[i].word = TD_MAX(find_word(&td_setting_rules[i], *text), 0);
            text->data = memcpy(texts, text->data, text->size);
            texts += text->size;
        }
    }
    return kept;
}
