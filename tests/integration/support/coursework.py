"""Small real jobs for the programs that courses use. Each starts in an empty folder."""

import shlex
from pathlib import Path

from .commands import ssh

CLASS_POLICY = Path(__file__).parents[3] / "etc/examples/student.conf"


def write(name, text):
    return f"printf '%s\\n' {shlex.quote(text)} > {name}"


C = write("a.c", '#include <stdio.h>\nint main(void) { int n = 6 * 7; printf("%d\\n", n); }')
DEBUG = f"{C}; gcc -g a.c"
JAVA = write(
    "A.java", "class A { public static void main(String[] a) { System.out.println(6 * 7); } }"
)
SUM = "create table t (n int); insert into t values (20), (22); select sum(n) from t;"
MPI = """#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank, part = 21, sum;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce(&part, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!rank) printf("%d\\n", sum);
    return MPI_Finalize();
}"""
ASSEMBLY = "global _start\n_start: mov eax, 60\nmov edi, 42\nsyscall"
GRAMMAR = """%{
#include <stdio.h>
int yylex(void) { static int n; return n++ ? 0 : 'x'; }
void yyerror(const char *text) { puts(text); }
%}
%%
s: 'x' { puts("42"); };
%%
int main(void) { return yyparse(); }"""
LATEX = (
    r"\documentclass{article}\begin{document}$6\times7$\typeout{sum \the\numexpr6*7}\end{document}"
)
WAIT = "for _ in {1..300}; do [[ ! -s out ]] || break; sleep 0.1; done; cat out"

# The program, and the steps of its job. The last line that each prints ends in 42.
JOBS = {
    # Compilers
    "gcc": [C, "gcc -O2 a.c", "./a.out"],
    "gcc-asan": [C, "gcc -fsanitize=address,undefined a.c", "./a.out"],
    "g++": [
        write("a.cc", '#include <iostream>\nint main() { std::cout << 42 << "\\n"; }'),
        "g++ a.cc; ./a.out",
    ],
    "clang": [C, "clang a.c", "./a.out"],
    "gfortran": [write("a.f90", "print '(i2)', 6 * 7\nend"), "gfortran a.f90", "./a.out"],
    "nasm": [write("a.s", ASSEMBLY), "nasm -felf64 a.s; ld a.o; ./a.out || echo $?"],
    "rustc": [write("a.rs", 'fn main() { println!("{}", 6 * 7) }'), "rustc a.rs", "./a"],
    "go": [write("a.go", "package main\nfunc main() { println(6 * 7) }"), "go run a.go 2>&1"],
    "javac": [JAVA, "javac A.java", "java A"],
    "ocamlopt": [write("a.ml", "print_int (6 * 7)"), "ocamlopt a.ml", "./a.out"],
    "mpirun": [write("a.c", MPI), "mpicc a.c", "mpirun --oversubscribe -n 2 ./a.out"],
    # Interpreters
    "python3": [
        write("a.py", "from multiprocessing import Pool\nprint(sum(Pool(2).map(abs, [-20, 22])))"),
        "/usr/bin/python3 a.py",
    ],
    "numpy": ["/usr/bin/python3 -c 'import numpy; print(numpy.dot([2, 5], [1, 8]))'"],
    "venv": ["/usr/bin/python3 -m venv --without-pip v", "v/bin/python -c 'print(6 * 7)'"],
    "node": ["""node -p 'child_process.execSync("echo 42").toString().trim()'"""],
    "ruby": ["ruby -rtempfile -e 'Tempfile.open { |f| f << 42; f.rewind; puts f.read }'"],
    "perl": ["perl -MFile::Temp=tempfile -le 'tempfile(UNLINK => 1); print 6 * 7'"],
    "php": ["php -r 'echo fwrite(tmpfile(), str_repeat(\"x\", 42));'"],
    "lua": ["lua5.4 -e 'assert(io.tmpfile()); print(6 * 7)'"],
    "tclsh": ["echo 'puts [exec expr 40 + 2]' | tclsh"],
    "guile": [write("a.scm", "(display (* 6 7))"), "guile-3.0 a.scm"],
    "sbcl": [write("a.lisp", "(princ (* 6 7))"), "sbcl --script a.lisp"],
    "swipl": ["swipl -g 'sum_list([20, 22], X), print(X)' -t halt"],
    "R": ["Rscript -e 'pdf(\"a.pdf\"); plot(1:3); cat(round(coef(lm(c(42, 84) ~ c(1, 2)))[2]))'"],
    # Build tools
    "make": [C, "make -s -j2 a", "./a"],
    "cmake": [
        C,
        write("CMakeLists.txt", "project(a C)\nadd_executable(a a.c)"),
        "cmake -Wno-dev -B b > log; cmake --build b > log; b/a",
    ],
    "ninja": [
        C,
        write("build.ninja", "rule c\n command = cc $in\nbuild a.out: c a.c"),
        "ninja > log; ./a.out",
    ],
    "meson": [
        C,
        write("meson.build", "project('a', 'c')\nexecutable('a', 'a.c')"),
        "meson setup b > log; meson compile -C b > log; b/a",
    ],
    "autoconf": [
        write("configure.ac", "AC_INIT([a], [1])\nAC_PROG_CC\necho 42"),
        "autoconf; ./configure -q",
    ],
    "cargo": [
        "cargo new -q --vcs none a; cd a; sed -i 's/Hello, world!/42/' src/*",
        "cargo run -q --offline",
    ],
    "bison": [write("a.y", GRAMMAR), "bison a.y; cc a.tab.c; ./a.out"],
    "flex": [
        write("a.l", '%option main\n%%\nx printf("42");'),
        "flex a.l; cc lex.yy.c; echo x | ./a.out",
    ],
    # Editors
    "vim": ["echo 41 > a; vim -u DEFAULTS -es -c 'execute \"normal \\<C-A>\"' -c wq a; cat a"],
    "emacs": ["""emacs --batch a --eval '(progn (insert "42") (save-buffer))'; cat a"""],
    "nano": [
        "mkfifo keys; TERM=xterm script -qc 'nano -t a' screen < keys > log & exec 3> keys",
        "for _ in {1..300}; do ! grep -q 'New File' log || break; sleep 0.1; done",
        "printf '42\\030' >&3; wait; cat a",
    ],
    "ed": ["printf 'a\\n42\\n.\\nw a\\n' | ed -s; cat a"],
    # Debuggers
    "gdb": [DEBUG, "gdb -q -batch -ex 'b printf' -ex r -ex up -ex 'p n' a.out 2>&1 | tail -1"],
    "valgrind": [DEBUG, "valgrind -q --error-exitcode=1 ./a.out"],
    "strace": [DEBUG, "strace -o log ./a.out > out; grep -o '^write(1, \"42' log"],
    "ltrace": [C, "gcc -z lazy a.c; ltrace -o log ./a.out > out; grep -o '^printf.*, 42' log"],
    "gprof": [C, "gcc -pg a.c; ./a.out > out; gprof -b a.out | grep -c 'Flat profile'; cat out"],
    # Typesetting
    "pdflatex": [write("a.tex", LATEX), "pdflatex -halt-on-error a | grep ^sum; test -s a.pdf"],
    "groff": ["printf '.nr a 6*7\\n\\\\na\\n' | groff -Tascii | head -1"],
    "man": ["man dpkg | grep -c ^NAME; echo 42"],
    "dot": ["echo 'digraph { a -> 42 }' | dot -Tsvg | grep -o '<title>42'"],
    "gnuplot": ["gnuplot -e 'set term svg; set out \"a\"; plot x; print 6 * 7' 2>&1; test -s a"],
    # Databases
    "sqlite3": [f"sqlite3 a.db 'pragma journal_mode = wal; {SUM}'"],
    "postgres": [
        "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; initdb -N d > log",
        "pg_ctl -sD d -l log -o \"-k $PWD -h ''\" start; trap 'pg_ctl -sD d stop' EXIT",
        f"psql -h $PWD -qAtc '{SUM}' postgres",
    ],
    # Version control
    "git": [
        "git init -q a; echo 42 > a/f; git -C a add f",
        "git -C a -c user.name=a -c user.email=a@lab commit -qm a; git clone -q a b; cat b/f",
    ],
    "svn": [
        "svnadmin create r; svn -q co file://$PWD/r a; echo 42 > a/f; svn -q add a/f",
        "svn -q ci -m first a; svn cat file://$PWD/r/f",
    ],
    "hg": ["hg init a; cd a; echo 42 > f; hg ci -qA -u a -m a; hg cat f"],
    # Terminal and system tools
    "tmux": ["tmux -L job new -d 'test -t 0 && echo 42 > out'", WAIT],
    "screen": ["screen -Dm sh -c 'test -t 0 && echo 42 > out'; cat out"],
    "script": ["script -qec 'test -t 0 && echo 42 > $(tty)' log < /dev/null"],
    "zsh": ["zsh -c 'cat =(echo 42)'"],
    "rsync": ["mkdir a; echo 42 > a/f; rsync -a a/ b; cat b/f"],
    "dpkg": ["dpkg -l dpkg | grep -c ^ii; apt-cache show dpkg | grep -m1 ^Package; echo 42"],
}


def do_job(user, name):
    """What the job prints in a login of that account, if it succeeds."""
    script = "\n".join([f"mkdir job-{name}; cd job-{name}", *JOBS[name]])
    output = ssh(user, f"bash -ec {shlex.quote(script)}", timeout=300).ok()
    assert output.endswith("42"), output
    return output
