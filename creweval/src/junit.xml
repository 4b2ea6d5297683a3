<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="{{ crew }}">
{%- for model in models %}
  <testsuite name="{{ model.name }}" tests="{{ model.cases | length }}"
    failures="{{ model.cases | selectattr('outcome', 'eq', 'failed') | list | length }}"
    errors="{{ model.cases | selectattr('outcome', 'eq', 'error') | list | length }}"
    time="{{ model.cases | map(attribute='seconds') | sum | round(3) }}">
  {%- for case in model.cases %}
    <testcase classname="{{ crew }}.{{ model.name }}" name="{{ case.name }}" time="{{ case.seconds | round(3) }}">
    {%- if case.trial %}{% set element = "error" if case.outcome == "error" else "failure" %}
      <{{ element }} message="{{ case.trial.reasons | first }}">{{ case.tally }}
{% for reason in case.trial.reasons %}{{ reason }}
{% endfor %}answer: {{ case.trial.answer }}
{%- if run_id and case.trial.run_id %}
see: crew show {{ case.trial.run_id }}{% endif %}</{{ element }}>
    {% endif %}</testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>

