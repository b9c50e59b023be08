// Four threads fit y = 3x + 1, each on its own points. They average their gradients through the
// daemon, and log their loss there.
//
//     c++ -std=c++17 -pthread fit_line.cpp $(pkg-config --cflags --libs tensord)
#include <cstdio>
#include <future>
#include <tensord.hpp>

constexpr int workers = 4, steps = 200;

static std::vector<double> train(const tensord::client &td, int rank)
{
    tensord::logger log(td, "line", {"loss"}, {{"worker", rank}});
    double x = rank - 1.5, slope = 0, intercept = 0;
    for (int step = 0; step < steps; step++) {
        double miss = slope * x + intercept - (3 * x + 1);
        log.log_nowait({miss * miss}, step);
        tensord::tensor mean = td.allreduce("line/gradient", {miss * x, miss}, workers,
                                            {{"op", "mean"}, {"round", step}, {"rank", rank}});
        slope -= 0.1 * mean.data<double>()[0];
        intercept -= 0.1 * mean.data<double>()[1];
    }
    return {slope, intercept};
}

int main()
try {
    tensord::client td;
    td.delete_run("line");
    std::vector<std::future<std::vector<double>>> threads(workers);
    for (int rank = 0; rank < workers; rank++) {
        threads[rank] = std::async(std::launch::async, train, td, rank);
    }
    std::vector<double> line;
    for (auto &thread : threads) {
        line = thread.get();
    }
    std::vector<double> loss = td.series("line/loss")["mean"].get_data<double>();
    std::printf("y = %.2fx + %.2f; loss fell from %.2f to %.2f\n", line[0], line[1], loss.front(),
                loss.back());
    td.close();
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
