- name: Find the policy and the package on the control node
  ansible.builtin.set_fact:
    sandlock_main_file: "{{ lookup('first_found', {'files': [sandlock_policy | mandatory]}) }}"
    sandlock_from_file: "{{ sandlock_package.endswith('.deb') }}"

# Not in /tmp, which may be mounted noexec.
- name: Make a folder in which to try the policy
  ansible.builtin.tempfile:
    state: directory
    path: /var/cache
    prefix: sandlock-ansible.
  register: sandlock_stage
  check_mode: false
  changed_when: false

- name: Try the policy, and install it if it is good
  environment:
    STAGE: "{{ sandlock_stage.path }}"
    PACKAGE: "{{ sandlock_target }}"
    DEBIAN_FRONTEND: noninteractive
  vars:
    sandlock_target: >-
      {{ sandlock_stage.path ~ '/package.deb' if sandlock_from_file else sandlock_package }}
    sandlock_drop_ins: "{{ sandlock_main_file | regex_replace('[.]conf$', '') }}.d"
    sandlock_needs: >-
      {{ sandlock_plan.stdout_lines | select('match', 'needs: ') | map('replace', 'needs: ', '')
         | reject('equalto', '' if sandlock_enable | bool else 'pam') | list }}
  block:
    - name: Copy them there
      ansible.builtin.copy:
        src: "{{ item.src }}"
        dest: "{{ sandlock_stage.path }}/{{ item.dest }}"
        mode: "0644"
        directory_mode: "0755"
      loop:
        - { src: "{{ sandlock_main_file }}", dest: sandlock.conf, wanted: true }
        - src: "{{ sandlock_drop_ins }}/"
          dest: sandlock.d/
          wanted: "{{ sandlock_drop_ins is directory }}"
        - { src: "{{ sandlock_package }}", dest: package.deb, wanted: "{{ sandlock_from_file }}" }
      loop_control:
        label: "{{ item.dest }}"
      when: item.wanted
      check_mode: false
      changed_when: false
      diff: false

    - name: Check the policy on this host, and see what has to change
      ansible.builtin.script: plan
      register: sandlock_plan
      check_mode: false
      changed_when: ansible_check_mode and sandlock_plan.rc == 0 and sandlock_needs | length > 0

    - name: Show the findings and the changes
      ansible.builtin.debug:
        var: sandlock_plan.stdout_lines
      when: sandlock_needs | length > 0

    - name: Install the package
      ansible.builtin.command:
        argv: [apt-get, install, --yes, --no-remove, -o, "Dpkg::Options::=--force-confold", --,
               "{{ sandlock_target }}"]
      when: "'package' in sandlock_needs"

    # An upgrade can replace a main file that was never edited.
    - name: Install the policy
      ansible.builtin.script: install-policy
      when: "'policy' in sandlock_needs or 'package' in sandlock_needs"

    - name: Add the module to the PAM stacks
      ansible.builtin.script: enable
      when: "'pam' in sandlock_needs"

    - name: Apply the policy to running sandboxes
      ansible.builtin.command:
        argv: [sandlock, reload]
      when: sandlock_needs | length > 0

  always:
    - name: Remove the folder
      ansible.builtin.file:
        path: "{{ sandlock_stage.path }}"
        state: absent
      check_mode: false
      changed_when: false
      diff: false

- name: Write the metrics each minute
  when: sandlock_metrics_dir | length > 0
  block:
    - name: Install the script that writes them
      ansible.builtin.copy:
        src: sandlock-metrics
        dest: /usr/local/sbin/sandlock-metrics
        mode: "0755"

    - name: Have cron run it
      ansible.builtin.copy:
        content: |
          PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
          * * * * * root sandlock-metrics {{ sandlock_metrics_dir | quote }}
        dest: /etc/cron.d/sandlock-metrics
        mode: "0644"
