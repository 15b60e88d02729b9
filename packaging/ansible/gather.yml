# ansible-playbook -i INVENTORY gather.yml -e sandlock_dest=/srv/histories
# It leaves DEST/HOST/history, so that each DEST/HOST is a folder for --state-dir.
# A host that fails or cannot be reached keeps its earlier copy.
- name: Gather the histories of all hosts
  hosts: "{{ sandlock_hosts | default('all') }}"
  gather_facts: false
  vars:
    state_dir: "{{ sandlock_state_dir | default('/var/lib/sandlock') }}"
    # A relative path starts where ansible-playbook was run.
    dest: "{{ [lookup('env', 'PWD'), sandlock_dest | mandatory | expanduser] | path_join }}"
    incoming: "{{ dest }}/.{{ inventory_hostname }}.tar.gz"
  tasks:
    - name: See whether the host has a history
      become: true
      ansible.builtin.stat:
        path: "{{ state_dir }}/history"
      register: history

    - name: Copy it
      when: history.stat.exists and not ansible_check_mode
      block:
        - name: Make the folder for the copies, which only its owner may read
          delegate_to: localhost
          become: false
          ansible.builtin.command:
            argv: [mkdir, --parents, --mode=700, --, "{{ dest }}"]
          changed_when: false

        - name: Make a file on the host
          become: true
          ansible.builtin.tempfile:
            path: /var/tmp
            prefix: sandlock-history.
          register: archive
          changed_when: false

        # Expired records are holes. Status 1 only says that a file grew meanwhile.
        - name: Pack the history
          become: true
          ansible.builtin.command:
            argv: [tar, --create, --sparse, --gzip, "--file={{ archive.path }}",
                   "--directory={{ state_dir }}", history]
          register: packed
          changed_when: false
          failed_when: packed.rc not in [0, 1]

        - name: Fetch it
          become: true
          ansible.builtin.fetch:
            src: "{{ archive.path }}"
            dest: "{{ incoming }}"
            flat: true
          changed_when: false

        - name: Put it in the place of the earlier copy
          delegate_to: localhost
          become: false
          ansible.builtin.command:
            argv: ["{{ playbook_dir }}/unpack-history", "{{ incoming }}",
                   "{{ dest }}/{{ inventory_hostname }}"]

      always:
        - name: Remove the file from the host
          become: true
          ansible.builtin.file:
            path: "{{ archive.path }}"
            state: absent
          changed_when: false
          when: archive.path is defined
