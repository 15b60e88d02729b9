Name:           pam_sandlock
Version:        0.2.0
Release:        1%{?dist}
Summary:        PAM module that confines the logins of restricted users
License:        MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gawk gcc make pkgconfig
BuildRequires:  json-c-devel libacl-devel libconfig-devel libseccomp-devel nettle-devel
BuildRequires:  libsmartcols-devel pam-devel systemd-devel
BuildRequires:  libnftnl-devel
# For the unit tests.
BuildRequires:  libcmocka-devel tzdata
Suggests:       passt
Requires:       pam tar
Requires(pre):  shadow-utils
Requires(preun): grep
Recommends:     e2fsprogs
# Opened at run time, for cgroups under systemd.
Recommends:     systemd-libs

%global paths PREFIX=%{_prefix} PAMDIR=%{_libdir}/security LIBEXECDIR=%{_libexecdir}/sandlock

%description
pam_sandlock gives each account that its policy names one budget for memory,
processes and CPU, shared by all of the account's logins and jobs. It can also
restrict the files, ports and system calls that they reach, using Landlock and
seccomp.

Installing it confines nobody and changes no PAM stack.

%prep
%autosetup

%build
%make_build %{paths} CFLAGS='%{optflags}' LDFLAGS='%{?build_ldflags}'

%install
%make_install %{paths} CFLAGS='%{optflags}' LDFLAGS='%{?build_ldflags}'
# rpm looks for needed libraries in executable files only.
chmod 755 %{buildroot}%{_libdir}/security/pam_sandlock.so
packaging/install-manual %{buildroot}%{_datadir}/doc/sandlock ../../licenses/%{name}/LICENSE
ln -sf ../useradd-post.d/sandlock %{buildroot}%{_sysconfdir}/shadow-maint/userdel-post.d/sandlock

%check
%make_build %{paths} CFLAGS='%{optflags}' LDFLAGS='%{?build_ldflags}' run-unit-tests

%pre
getent passwd sandlock > /dev/null || useradd --system --user-group --no-create-home \
    --home-dir /nonexistent --shell /usr/sbin/nologin --comment 'pam_sandlock supervisor' sandlock

%post
%{_libexecdir}/sandlock/selinux-module install || :

%preun
# A stack that names a missing module refuses everyone, root included.
if [ "$1" = 0 ] && grep -Rls --exclude='*~' --exclude='*.bak' --exclude='*.rpm*' \
    '^[^#]*pam_sandlock\.so' /etc/pam.d >&2; then
    echo 'These files load pam_sandlock.so. Remove those lines first, or nobody could log in.' >&2
    exit 1
fi
[ "$1" != 0 ] || %{_libexecdir}/sandlock/selinux-module remove || :

%files
%license LICENSE
%doc %{_datadir}/doc/sandlock
%config(noreplace) %{_sysconfdir}/sandlock.conf
%dir %{_sysconfdir}/sandlock.d
%config(noreplace) %{_sysconfdir}/profile.d/sandlock.sh
%{_sysconfdir}/shadow-maint
%{_bindir}/sandlock
%{_prefix}/lib/systemd/system/user@.service.d/sandlock.conf
%{_libdir}/security/pam_sandlock.so
%{_libexecdir}/sandlock
%{_datadir}/selinux/packages/sandlock.cil
%{_mandir}/man[158]/*sandlock*
%exclude %{_datadir}/sandlock/apparmor
%{_datadir}/bash-completion/completions/sandlock
%{_datadir}/zsh/site-functions/_sandlock

%changelog
* Thu Dec 31 2026 Pamsandlock maintainers <maintainers@users.noreply.pamsandlock.example> - 0.2.0-1
- Sandboxes are sealed more tightly. Read changelog.md before upgrading.

* Fri Dec 25 2026 Pamsandlock maintainers <maintainers@users.noreply.pamsandlock.example> - 0.1.0-1
- First release.
