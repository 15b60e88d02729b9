# ansible-playbook -i INVENTORY extend.yml -e sandlock_accounts=ann,bob -e sandlock_time=20m
# ansible-playbook -i INVENTORY extend.yml -e sandlock_group=exam -e sandlock_time=20m
# Each run adds the time again, so repeat it only for the hosts that failed, with --limit.
- name: Give accounts more time on every host
  hosts: "{{ sandlock_hosts | default('all') }}"
  become: true
  gather_facts: false
  vars:
    accounts: "{{ sandlock_accounts | default([]) }}"
    words: >-
      {{ (['--group=' ~ sandlock_group] if sandlock_group is defined else [])
         + (['--at=' ~ sandlock_at] if sandlock_at is defined else [])
         + ['--'] + (accounts.split(',') if accounts is string else accounts)
         + [sandlock_time | mandatory] }}
    separator: "\0"
    results: "{{ extended.stdout | default('[]', true) | from_json }}"
    errors: "{{ results | rejectattr('ok') | map(attribute='error') | list }}"
  tasks:
    # The words go by standard input, because Ansible expands $ and ~ even in argv.
    # A host on which the accounts have no deadline, as one outside the exam, is no failure.
    - name: Extend
      ansible.builtin.command:
        argv: [xargs, --null, --exit, sandlock, extend, --json]
        stdin: "{{ words | join(separator) }}"
        stdin_add_newline: false
      register: extended
      changed_when: results | selectattr('ok') | list | length > 0
      failed_when: >-
        extended.rc != 0 and (errors | length == 0
          or errors | select('search', 'nothing to extend') | list | length
             != extended.stderr_lines | reject('search', ': warning: ') | list | length)

    - name: Show who got it
      ansible.builtin.debug:
        msg:
          extended: "{{ results | selectattr('ok') | map(attribute='user') | list }}"
          no_deadline_here: "{{ results | rejectattr('ok') | map(attribute='user') | list }}"
      when: not ansible_check_mode

    - name: Require that some host had a deadline to move
      ansible.builtin.assert:
        that: ansible_play_hosts | map('extract', hostvars, 'extended') | select('changed') | list
        fail_msg: No host's policy gives these accounts a not_after, so nobody got more time.
        quiet: true
      run_once: true
      when: not ansible_check_mode
