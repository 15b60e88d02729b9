"""Programs that an address-space limit would stop from starting run unchanged under max_memory."""

import pytest
from support import ssh

C_PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
int main(void) { int *p = malloc(1 << 24); p[7] = 42; printf("%d\\n", p[7]); free(p); }
"""

JAVA = """
public class Main {
    public static void main(String[] arguments) {
        long total = 0;
        for (int i = 0; i < 2000; i++)
            total += new byte[1 << 20].length >> 20;
        System.out.println(total * 21 / 1000);
    }
}
"""

GO = """
package main
import "fmt"
func main() { data := make([]byte, 50<<20); data[7] = 42; fmt.Println(data[7]) }
"""

NODE = """
const memory = new WebAssembly.Memory({ initial: 256, maximum: 65536 });
const code = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 127, 3, 2, 1, 0, 7, 5, 1, 1, 102, 0,
              0, 10, 6, 1, 4, 0, 65, 42, 11];
const instance = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(code)));
console.log(String(instance.exports.f() + new Uint8Array(memory.buffer)[0]));
"""

NUMPY = """
import numpy
ones = numpy.ones((1000, 1000))
print(int((ones @ ones)[0, 0] * 42 / 1000))
"""

CPP = """
#include <iostream>
#include <map>
#include <string>
int main() { std::map<std::string, int> m{{"x", 42}}; std::cout << m["x"] << std::endl; }
"""

GIT = """
git init -q r && cd r && head -c 30M /dev/urandom > big && echo 42 > answer && git add . &&
git -c user.name=t -c user.email=t@example.org commit -qm x && git gc -q &&
git clone -q --no-local . ../copy && cat ../copy/answer
"""

CASES = {
    "java": ("Main.java", JAVA, "javac Main.java && java Main"),
    "go": ("main.go", GO, "go run main.go"),
    "node": ("main.js", NODE, "node main.js"),
    "numpy": ("main.py", NUMPY, "/usr/bin/python3 main.py"),
    "g++": ("main.cpp", CPP, "g++ -O2 main.cpp && ./a.out"),
    "asan": ("main.c", C_PROGRAM, "gcc -fsanitize=address main.c && ./a.out"),
    "valgrind": ("main.c", C_PROGRAM, "gcc main.c && valgrind -q ./a.out"),
    "gdb": ("main.c", C_PROGRAM, "gcc -g main.c && gdb -batch -ex run a.out | grep -x 42"),
    "git": ("script", GIT, "sh script"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_runs_under_512m(policy, syslog, name):
    file, source, command = CASES[name]
    policy.confine(max_memory="512M")
    assert ssh("student1", f"cat > {file} && {command}", input=source, timeout=180).ok() == "42"
    assert not syslog.lines("event=limit")
