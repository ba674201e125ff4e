#!jinja|yaml
{#- Salt's own sync deletes every module that is not in the environments it is given: a sync of
    ours would delete the site's, and the site's highstate deletes ours. So the files are copied.

    The lasting copy is in the cache, and the loader reaches it by links to folders, which a
    sync leaves alone. Salt prefers a plain file of the same name, so those are kept current. #}
{%- set synced = opts["extension_modules"] %}
{%- set kept = opts["cachedir"] ~ "/saltern" %}
{%- set report = synced ~ "/modules/patchreport.py" %}
{%- set sites_own_report = salt["file.file_exists"](report) and not salt["file.search"](report, "saltern_host") %}

{%- for kind, name in [("modules", "saltern_host"), ("modules", "patchreport"), ("states", "saltern")] %}
{%- set lasting = kept ~ "/" ~ name ~ "_kept" %}
saltern-copy-{{ name }}:
  file.managed:
    - names:
      - {{ (lasting ~ "/__init__.py") | json }}
      {%- if not (name == "patchreport" and sites_own_report) %}
      - {{ (synced ~ "/" ~ kind ~ "/" ~ name ~ ".py") | json }}
      {%- endif %}
    - source: salt://_{{ kind }}/{{ name }}.py
    - makedirs: True
    - show_changes: False
    - require:
      - file: saltern-copy-program

saltern-link-{{ name }}:
  file.symlink:
    - name: {{ (synced ~ "/" ~ kind ~ "/" ~ name ~ "_kept") | json }}
    - target: {{ lasting | json }}
    - makedirs: True
    - require:
      - file: saltern-copy-{{ name }}
    - require_in:
      - saltern: patch-setup
{%- endfor %}

saltern-copy-program:
  file.recurse:
    - names:
      - {{ (kept ~ "/saltern_host_kept/_saltern") | json }}
      - {{ (synced ~ "/modules/_saltern") | json }}
    - source: salt://_modules/_saltern
    - include_pat: "*.py"
    - show_changes: False

patch-setup:
  saltern.ready
