// The exception, and what the other headers share.
#ifndef TENSORD_ERROR_HPP
#define TENSORD_ERROR_HPP

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <tensord.h>

namespace tensord
{

class error : public std::runtime_error
{
public:
    error(td_code code, const std::string &message) : std::runtime_error(message), code_(code)
    {
    }
    explicit error(const td_error &err)
        : std::runtime_error(err.message), code_(err.code), source_(std::make_shared<td_error>(err))
    {
    }
    td_code code() const noexcept
    {
        return code_;
    }

    // The error's data, such as "limit" or "count". Each is empty if there is no such item.
    std::optional<std::int64_t> number(const char *key) const noexcept
    {
        std::int64_t found = source_ ? td_error_number(source_.get(), key) : -1;
        return found == -1 ? std::nullopt : std::optional(found);
    }
    std::optional<std::string> text(const char *key) const
    {
        const char *found = source_ ? td_error_text(source_.get(), key) : nullptr;
        return found ? std::optional<std::string>(found) : std::nullopt;
    }

private:
    td_code code_;
    std::shared_ptr<const td_error> source_;
};

namespace detail
{

// Calls a C function whose last parameter is its td_error.
template <class Function, class... Arguments>
void check(Function function, Arguments... arguments)
{
    td_error err;
    if (function(arguments..., &err) != TD_OK) {
        throw error(err);
    }
}

// The same for one that stores a Result just before that.
template <class Result, class Function, class... Arguments>
Result get(Function function, Arguments... arguments)
{
    Result result{};
    check(function, arguments..., &result);
    return result;
}

// The C functions would stop at a NUL, and so use another name than the one given.
inline const char *c_text(const std::string &text)
{
    if (text.find('\0') != std::string::npos) {
        throw error(TD_ERR_INVALID, "a name or key must not hold a NUL");
    }
    return text.c_str();
}

// One reference to a C handle, or none.
template <class Handle, auto retain, auto release>
class reference
{
public:
    reference() noexcept = default;
    explicit reference(Handle *owned) noexcept : handle_(owned)
    {
    }
    reference(const reference &other) noexcept : handle_(retain(other.handle_))
    {
    }
    reference(reference &&other) noexcept : handle_(std::exchange(other.handle_, nullptr))
    {
    }
    ~reference()
    {
        release(handle_);
    }

    reference &operator=(reference other) noexcept
    {
        std::swap(handle_, other.handle_);
        return *this;
    }

    Handle *get() const noexcept
    {
        return handle_;
    }

    Handle *required() const
    {
        if (!handle_) {
            throw error(TD_ERR_INVALID,
                        "the object is empty: it was never given a value, or was moved from");
        }
        return handle_;
    }

private:
    Handle *handle_ = nullptr;
};

} // namespace detail
} // namespace tensord

#endif
