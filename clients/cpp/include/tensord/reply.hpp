#ifndef TENSORD_REPLY_HPP
#define TENSORD_REPLY_HPP

#include <tensord/spec.hpp>

namespace tensord
{

// A result that is more than a number or a tensor, or a part of one, which keeps the whole alive.
// A part that is missing, or is read as another kind than it is, throws.
class reply
{
public:
    // Nil.
    reply() noexcept = default;

    // Takes over one reference.
    explicit reply(td_reply *handle) noexcept : whole_(handle), item_(td_reply_root(handle))
    {
    }

    const td_item *item() const noexcept
    {
        return whole_.get() ? item_ : nullptr;
    }
    td_item_kind kind() const noexcept
    {
        return td_item_kind_of(item());
    }
    bool is_nil() const noexcept
    {
        return kind() == TD_ITEM_NIL;
    }

    // Of a list or map. Indexing a map by number gives its values.
    std::size_t size() const noexcept
    {
        return td_item_count(item());
    }
    bool contains(const std::string &key) const
    {
        return td_item_get(item(), detail::c_text(key)) != nullptr;
    }
    reply operator[](const std::string &key) const
    {
        return part(td_item_get(item(), detail::c_text(key)), '"' + key + '"');
    }
    reply operator[](std::size_t index) const
    {
        return part(td_item_at(item(), index), std::to_string(index));
    }
    reply key(std::size_t index) const
    {
        return part(td_item_key(item(), index), "key " + std::to_string(index));
    }

    bool as_bool() const
    {
        return td_item_bool(expect(kind() == TD_ITEM_BOOL, "a boolean"));
    }
    std::int64_t as_int() const
    {
        return td_item_int(expect(kind() == TD_ITEM_INT, "an int64"));
    }

    double as_double() const
    {
        return td_item_float(
            expect(kind() == TD_ITEM_FLOAT || kind() == TD_ITEM_INT || kind() == TD_ITEM_UINT,
                   "a number"));
    }

    std::string as_string() const
    {
        std::size_t length = 0;
        const char *text = td_item_text(
            expect(kind() == TD_ITEM_TEXT || kind() == TD_ITEM_BYTES, "text"), &length);
        return {text, length};
    }

    tensor as_tensor() const
    {
        return tensor(detail::get<td_tensor *>(td_reply_tensor, whole_.get(), item()));
    }
    spec as_spec() const
    {
        return spec(detail::get<td_row_spec *>(td_item_spec, item()));
    }

private:
    const td_item *expect(bool matches, const char *wanted) const
    {
        if (!matches) {
            throw error(TD_ERR_DTYPE, std::string("this part of the reply is not ") + wanted);
        }
        return item_;
    }

    reply part(const td_item *found, const std::string &label) const
    {
        if (!found) {
            throw error(TD_ERR_NOT_FOUND, "the reply has no part " + label);
        }
        reply made = *this;
        made.item_ = found;
        return made;
    }

    detail::reference<td_reply, td_reply_retain, td_reply_release> whole_;
    const td_item *item_ = nullptr;
};

} // namespace tensord

#endif
