// A unit with much debug info. It exports nothing, so a program can link it many times.
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <regex>
#include <sstream>
#include <unordered_map>

static __attribute__((used)) std::string count_words(const std::string &text)
{
    std::regex word("[a-z]+");
    std::unordered_map<std::string, std::deque<long>> places;
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        places[at->str()].push_back(at->position());
    std::map<size_t, std::function<std::string()>> ranked;
    for (const auto &entry : places)
        ranked[entry.second.size()] = [&entry] { return entry.first; };
    std::ostringstream out;
    for (const auto &entry : ranked)
        out << std::async(entry.second).get() << entry.first;
    return out.str();
}
