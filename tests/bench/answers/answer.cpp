// tests/programs/answer.c in C++, with the heap, threads and streams.
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

static const int REFUSED = 3;

static double status_bytes(const std::string &key)
{
	std::ifstream file("/proc/self/status");
	std::string line;

	while (std::getline(file, line) && line.rfind(key, 0) != 0)
		;
	return 1024 * std::stod(line.substr(key.size()));
}

static int stack(double bytes, int depth)
{
	volatile char frame[256] = {};

	if (depth % 256 == 0 && status_bytes("VmStk:") >= bytes)
		return 0;
	return stack(bytes, depth + 1) + frame[depth % 256];
}

static void cpu(double until)
{
	while (std::clock() < until * CLOCKS_PER_SEC)
		for (volatile int i = 0; i < 20000; i = i + 1)
			;
}

int main(int, char **argv)
{
	const std::string kind = argv[1];
	const double amount = std::stod(argv[2]);

	if (kind == "memory") {
		std::vector<std::vector<char> > kept;

		while (status_bytes("RssAnon:") + status_bytes("VmPTE:") < amount)
			kept.emplace_back(256 << 10, 1);
	} else if (kind == "stack") {
		return stack(amount, 0);
	} else if (kind == "cpu") {
		std::thread other(cpu, amount);

		cpu(amount);
		other.join();
	} else if (kind == "total") {
		if (std::system(("exec answer cpu " + std::to_string(amount / 4)).c_str()) != 0)
			return REFUSED;
		cpu(amount * 3 / 4);
	} else if (kind == "output") {
		return std::cout << std::string(amount, 'x') << std::flush ? 0 : REFUSED;
	} else if (kind == "processes") {
		for (int i = 1; i < amount; i++)
			if (pid_t pid = fork(); pid <= 0)
				return pid < 0 ? REFUSED : sleep(60);
	} else {
		std::chrono::duration<double> end(std::stod(argv[3]) + amount);

		std::this_thread::sleep_for(end - std::chrono::system_clock::now().time_since_epoch());
	}
}
