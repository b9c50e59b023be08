// Options, attrs and other arguments: {{"start", -5}, {"fields", tensord::list{"obs", "reward"}}}
#ifndef TENSORD_ARGS_HPP
#define TENSORD_ARGS_HPP

#include <memory>

#include <tensord/reply.hpp>

namespace tensord
{

class list;
class map;

// One value, which owns or shares all that it needs.
class arg
{
public:
    arg(std::nullptr_t) : view_(td_nil(nullptr))
    {
    }

    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    arg(T number) : view_(of_number(number))
    {
    }

    arg(const char *text) : arg(text ? arg(std::string(text)) : arg(nullptr))
    {
    }

    arg(std::string text)
    {
        const std::string &kept = keep(std::move(text));
        view_ = td_text(nullptr, kept.c_str());
        view_.size = kept.size();
    }

    arg(tensor value)
    {
        view_ = td_tensor_arg(nullptr, keep(std::move(value)).handle());
    }
    arg(spec value)
    {
        view_ = td_spec_arg(nullptr, keep(std::move(value)).handle());
    }
    arg(reply part)
    {
        view_ = td_item_arg(nullptr, keep(std::move(part)).item());
    }
    inline arg(list items);
    inline arg(map entries);

    td_arg view(const char *key) const noexcept
    {
        td_arg keyed = view_;
        keyed.key = key;
        return keyed;
    }

private:
    template <class T>
    static td_arg of_number(T number)
    {
        if constexpr (std::is_same_v<T, bool>) {
            return td_bool(nullptr, number);
        } else if constexpr (std::is_floating_point_v<T>) {
            return td_float(nullptr, static_cast<double>(number));
        } else if constexpr (std::is_signed_v<T>) {
            return td_int(nullptr, number);
        } else {
            return td_uint(nullptr, number);
        }
    }

    template <class T>
    const T &keep(T value)
    {
        auto kept = std::make_shared<const T>(std::move(value));
        owner_ = kept;
        return *kept;
    }

    std::shared_ptr<const void> owner_;
    td_arg view_;
};

namespace detail
{

// A td_arg array and what it points to. An empty one allocates nothing.
class arg_array
{
public:
    // Borrowed, for the C functions.
    const td_arg *views() const noexcept
    {
        return views_.empty() ? nullptr : views_.data();
    }

protected:
    void push(const char *key, const arg &value)
    {
        owners_.push_back(value);
        views_.push_back(td_end());
        if (views_.size() == 1) {
            views_.push_back(td_end());
        }
        views_[views_.size() - 2] = value.view(key);
    }

    const char *keep_key(const std::string &key)
    {
        owners_.emplace_back(c_text(key));
        return static_cast<const char *>(owners_.back().view(nullptr).as.pointer);
    }

private:
    std::vector<arg> owners_;
    std::vector<td_arg> views_;
};

} // namespace detail

class list : public detail::arg_array
{
public:
    list() = default;
    list(std::initializer_list<arg> items)
    {
        for (const arg &item : items) {
            add(item);
        }
    }

    void add(const arg &item)
    {
        push(nullptr, item);
    }
};

class map : public detail::arg_array
{
public:
    struct entry {
        std::string key;
        arg value;
    };

    map() = default;
    map(std::initializer_list<entry> entries)
    {
        for (const entry &each : entries) {
            add(each.key, each.value);
        }
    }

    void add(const std::string &key, const arg &value)
    {
        push(keep_key(key), value);
    }
};

inline arg::arg(list items)
{
    view_ = td_list_of(nullptr, keep(std::move(items)).views());
}

inline arg::arg(map entries)
{
    view_ = td_map_of(nullptr, keep(std::move(entries)).views());
}

} // namespace tensord

#endif
