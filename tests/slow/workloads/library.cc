// SPDX-License-Identifier: MIT
// Runs libstdc++'s regular expressions, containers, sorting and random numbers.
#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <regex>
#include <unordered_map>

thread_local long words_seen = 7;

int main()
{
	const std::string text = "otter=12 heron=7 vole=130 otter=5";
	const std::regex pair("([a-z]+)=(\\d{1,3})");
	std::unordered_map<std::string, int> totals;
	std::map<double, int> ordered;
	std::deque<float> samples;
	std::minstd_rand random(1);
	std::gamma_distribution<double> gamma(2.5, 1.5);

	for (std::sregex_iterator at(text.begin(), text.end(), pair), end; at != end; ++at, words_seen++)
		totals[(*at)[1]] += std::stoi((*at)[2]);
	for (int i = 0; i < 40; i++) {
		ordered[gamma(random)] = i;
		samples.push_back(std::normal_distribution<float>(1, 3)(random));
	}
	std::sort(samples.begin(), samples.end());
	return totals["otter"] != 17 || ordered.size() != 40 || samples[0] > samples[1];
}
