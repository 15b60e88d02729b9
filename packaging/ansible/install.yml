# ansible-playbook -i INVENTORY install.yml -e sandlock_policy=/srv/policy/sandlock.conf
- name: Install pam_sandlock and its policy
  hosts: "{{ sandlock_hosts | default('all') }}"
  become: true
  gather_facts: false
  roles: [sandlock]
