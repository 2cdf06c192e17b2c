// The Go template that renders every release of a batch. It runs before the chart's own templates.

/** The top-level value that holds the batch. The chart never sees it. */
export const BATCH_KEY = 'nylBatch';

/** Begins the line of a release: its merged values and then the output of each template, in base64, between commas. */
export const LINE_START = `#${BATCH_KEY}:`;

// Each release gets new copies of all that a template can change. Helm's maps have a type of their own, with methods
// such as `.Values.AsMap`, and a `deepCopy` of an empty one keeps it.
export const LOOP = `
{{- define "nyl.overlay" }}
  {{- $target := first . }}
  {{- range $key, $value := last . }}
    {{- if and (kindIs "map" $value) (kindIs "map" (index $target $key)) }}
      {{- template "nyl.overlay" (list (index $target $key) $value) }}
    {{- else }}
      {{- $_ := set $target $key $value }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "nyl.enter" }}
  {{- $values := deepCopy .empty }}
  {{- range $key, $value := mustFromJson .base }}{{ $_ := set $values $key $value }}{{ end }}
  {{- template "nyl.overlay" (list $values .release.values) }}
  {{- $release := deepCopy .top.Release }}
  {{- $_ := set (set $release "Name" .release.name) "Namespace" .release.namespace }}
  {{- $subcharts := dict }}
  {{- range $name, $subchart := .top.Subcharts }}
    {{- $_ := set $subcharts $name (set (set (omit $subchart) "Release" $release) "Values" ($values.Table $name)) }}
  {{- end }}
  {{- range $key, $value := .top }}{{ $_ := set $.root $key $value }}{{ end }}
  {{- $_ := set (set .root "Values" $values) "Release" $release }}
  {{- $_ := set (set .root "Subcharts" $subcharts) "Chart" (deepCopy .top.Chart) }}
{{- end }}

{{- range .Subcharts }}
  {{- if or (ne .Chart.Type "library") .Subcharts }}{{ fail "a subchart is enabled" }}{{ end }}
{{- end }}
{{- $batch := .Values.${BATCH_KEY} }}
{{- $empty := deepCopy .Template }}
{{- $_ := unset (unset $empty "Name") "BasePath" }}
{{- $common := dict "top" (omit .) "empty" $empty "base" (omit .Values "${BATCH_KEY}" | mustToJson) }}
{{- $folder := .Template.BasePath }}
{{- /* Helm goes on to render the chart in its usual way, which needs the values of some release. */}}
{{- template "nyl.enter" (set (set $common "root" .) "release" (deepCopy (first $batch.releases))) }}
{{- range $batch.releases }}
  {{- $root := deepCopy $empty }}
  {{- template "nyl.enter" (set (set $common "root" $root) "release" .) }}
  {{- $checked := dict }}
  {{- range $key, $value := $root.Values }}
    {{- if or $batch.checksAll (hasKey $batch.checked $key) }}{{ $_ := set $checked $key $value }}{{ end }}
  {{- end }}
${LINE_START}{{ mustToJson $checked | b64enc }}
  {{- range $batch.templates }}
    {{- $name := print $folder "/" . }}
    {{- $_ := set $root "Template" (deepCopy $empty) }}
    {{- $_ := set (set $root.Template "Name" $name) "BasePath" $folder }}
    {{- "," }}{{ include $name $root | b64enc }}
  {{- end }}
{{- end }}
`;
