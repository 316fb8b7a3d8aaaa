SELECT DISTINCT '{{ params.client }} {{ region }} {{ params.region }} {{ ds }}' AS names FROM src
