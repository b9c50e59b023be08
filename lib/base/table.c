#include "base/table.h"

#include <xxhash.h>

#include "base/random.h"

#define FIRST_BUCKET_COUNT 16

static td_table_link **bucket_of(const td_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void link_in(td_table *table, td_table_link *link)
{
    td_table_link **bucket = bucket_of(table, link->hash);
    link->next = *bucket;
    *bucket = link;
}

static bool resize(td_table *table, size_t bucket_count)
{
    td_table old = *table;
    td_table_link **buckets = td_alloc_zeroed(table->budget, bucket_count * sizeof *buckets);
    if (!buckets) {
        return false;
    }
    table->buckets = buckets;
    table->bucket_count = bucket_count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (td_table_link *link = old.buckets[i], *next = NULL; link; link = next) {
            next = link->next;
            link_in(table, link);
        }
    }
    td_table_free(&old);
    return true;
}

bool td_table_init(td_table *table, td_budget *budget)
{
    *table = (td_table){.budget = budget, .seed = td_random_seed()};
    return resize(table, FIRST_BUCKET_COUNT);
}

void td_table_free(td_table *table)
{
    td_free(table->budget, table->buckets, table->bucket_count * sizeof *table->buckets);
    *table = (td_table){0};
}

td_table_link *td_table_find(const td_table *table, td_str key)
{
    uint64_t hash = XXH3_64bits_withSeed(key.data, key.size, table->seed);
    td_table_link *link = *bucket_of(table, hash);
    while (link && !(link->hash == hash && td_str_equal(link->key, key))) {
        link = link->next;
    }
    return link;
}

void td_table_add(td_table *table, td_table_link *link, td_str key)
{
    if (++table->count > table->bucket_count) {
        resize(table, 2 * table->bucket_count);
    }
    link->key = key;
    link->hash = XXH3_64bits_withSeed(key.data, key.size, table->seed);
    link_in(table, link);
}

void td_table_remove(td_table *table, td_table_link *link)
{
    td_table_link **at = bucket_of(table, link->hash);
    while (*at != link) {
        at = &(*at)->next;
    }
    *at = link->next;
    table->count--;
}
