// Writes in a loop, with what stays the same encoded once.
#ifndef TENSORD_LOOPS_HPP
#define TENSORD_LOOPS_HPP

#include <iterator>

#include <tensord/client.hpp>

namespace tensord
{

// Appends dense rows of T, of one shape, to one buffer. A row is any contiguous container.
template <class T>
class appender
{
    static_assert(dtype_of<T> != TD_DTYPE_UNKNOWN && dtype_of<T> != TD_STRING,
                  "T must be a number");

public:
    appender(const client &td, const std::string &name, dims shape, const map &options = {})
        : shape_(std::move(shape)),
          handle_(detail::get<td_appender *>(td_appender_new, td.handle(), detail::c_text(name),
                                             dtype_of<T>, static_cast<int>(shape_.size()),
                                             shape_.data(), options.views()))
    {
        for (std::int64_t length : shape_) {
            count_ *= static_cast<std::size_t>(length);
        }
    }

    template <class Row = std::initializer_list<T>>
    std::int64_t append(const Row &row) const
    {
        return detail::get<std::int64_t>(td_appender_append, handle_.get(), elements(row));
    }

    template <class Row = std::initializer_list<T>>
    void append_nowait(const Row &row) const
    {
        detail::check(td_appender_append_nowait, handle_.get(), elements(row));
    }

private:
    template <class Row>
    const T *elements(const Row &row) const
    {
        if (std::size(row) != count_) {
            detail::check_element_count(shape_, std::size(row));
        }
        return std::data(row);
    }

    dims shape_;
    std::size_t count_ = 1;
    detail::reference<td_appender, td_appender_retain, td_appender_release> handle_;
};

// Logs the same scalar keys of one run.
class logger
{
public:
    logger(const client &td, const std::string &run, const std::vector<std::string> &keys,
           const map &options = {})
        : count_(keys.size()), handle_(make(td, run, keys, options))
    {
    }

    // `values` is a contiguous container with a double for each key.
    template <class Values = std::initializer_list<double>>
    void log_nowait(const Values &values, std::int64_t step = TD_NEXT_STEP) const
    {
        if (std::size(values) != count_) {
            throw error(TD_ERR_SHAPE, "expected " + std::to_string(count_) + " values, got " +
                                          std::to_string(std::size(values)));
        }
        detail::check(td_logger_log_nowait, handle_.get(), step, std::data(values));
    }

private:
    static td_logger *make(const client &td, const std::string &run,
                           const std::vector<std::string> &keys, const map &options)
    {
        std::vector<const char *> texts;
        texts.reserve(keys.size());
        for (const std::string &key : keys) {
            texts.push_back(detail::c_text(key));
        }
        return detail::get<td_logger *>(td_logger_new, td.handle(), detail::c_text(run),
                                        texts.data(), texts.size(), options.views());
    }

    std::size_t count_;
    detail::reference<td_logger, td_logger_retain, td_logger_release> handle_;
};

} // namespace tensord

#endif
