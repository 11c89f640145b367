// Drives a board's top level at its clock and UART pins, as a USB serial bridge would.
//
// Usage: board CYCLES_PER_BIT SEED [WAVEFORM]
// A request on stdin is a Request and then the bytes to send. The board runs until it has sent a
// zero, which ends a frame, or for `cycles`. The answer is an Answer and then the bytes received.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <vector>

#include "Vtop.h"
#include "verilated.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

struct Request { uint32_t bytes, cycles, tracing; };
struct Answer { uint32_t bytes, cycles; };

class Sender {
public:
    explicit Sender(int period) : period(period) {}
    std::deque<uint8_t> queue;

    bool tick() {
        if (--timer <= 0) {
            bits >>= 1;
            if (!bits && !queue.empty()) {
                bits = 0x200 | queue.front() << 1;
                queue.pop_front();
            }
            timer = period;
        }
        return !bits || bits & 1;
    }

private:
    int period, timer = 0;
    unsigned bits = 0;
};

class Receiver {
public:
    explicit Receiver(int period) : period(period) {}
    std::vector<uint8_t> received;

    void tick(bool line) {
        if (count < 0) {
            if (high && !line) count = 0, bits = 0, timer = period / 2;
            high = line;
        } else if (--timer == 0) {
            timer = period;
            bits |= line << count;
            if (++count == 10) {
                if (line) received.push_back(bits >> 1);
                count = -1, high = line;
            }
        }
    }

private:
    int period, timer = 0, count = -1;
    unsigned bits = 0;
    bool high = false;
};

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    VerilatedContext context;
    // What a bitstream does not initialise, such as the SPRAM, starts at random.
    context.randReset(2);
    context.randSeed(atoi(argv[2]));
    Vtop top(&context);
#if VM_TRACE
    context.traceEverOn(true);
    VerilatedVcdC waveform;
    top.trace(&waveform, 99);
    waveform.open(argv[3]);
#endif
    Sender sender(atoi(argv[1]));
    Receiver receiver(atoi(argv[1]));
    uint64_t picoseconds = 0;

    for (Request request; fread(&request, sizeof request, 1, stdin) == 1;) {
        for (uint32_t k = 0; k < request.bytes; k++) sender.queue.push_back(getchar());
        auto& received = receiver.received;
        Answer answer{};
        for (; answer.cycles < request.cycles && (received.empty() || received.back());
             answer.cycles++) {
            top.RX_PIN = sender.tick();
            for (int level : {0, 1}) {
                top.CLOCK_PIN = level;
                top.eval();
                picoseconds += HALF_PERIOD_PS;
#if VM_TRACE
                if (request.tracing) waveform.dump(picoseconds);
#endif
            }
            receiver.tick(top.TX_PIN);
        }
        answer.bytes = received.size();
        fwrite(&answer, sizeof answer, 1, stdout);
        fwrite(received.data(), 1, received.size(), stdout);
        fflush(stdout);
        received.clear();
    }
    top.final();
#if VM_TRACE
    waveform.close();
#endif
}
