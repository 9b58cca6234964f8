asyncapi: 3.1.0
info:
  title: Henka alarm feed
  version: 0.1.0
  description: The backlog after a cursor, then live events. Resume with the cursor
    of the last message handled. Ignore unknown fields, kinds and message types.
defaultContentType: application/json
servers:
  local:
    host: 127.0.0.1:8000
    protocol: ws
channels:
  alarms:
    address: /v1/alarms/ws
    bindings:
      ws:
        query:
          type: object
          properties:
            stream:
              type: string
              pattern: ^[A-Za-z0-9_.:*-]{1,200}$
              default: '*'
            after:
              type: string
              default: now
              description: A cursor, now or oldest.
    messages:
      event:
        payload:
          $ref: '#/components/schemas/AlarmMessage'
      incident:
        payload:
          $ref: '#/components/schemas/IncidentMessage'
      notice:
        payload:
          $ref: '#/components/schemas/Notice'
operations:
  sendAlarms:
    action: send
    channel:
      $ref: '#/channels/alarms'
components:
  schemas:
    Alarm:
      properties:
        id:
          description: Stable across revisions, retries and replays.
          title: Id
          type: string
        revision:
          description: 0 when raised. Keep the highest for each id.
          title: Revision
          type: integer
        stream:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Null outside a server.
          title: Stream
        labels:
          additionalProperties:
            type: string
          default: {}
          title: Labels
          type: object
        onset_index:
          description: The first observation of the new regime.
          title: Onset Index
          type: integer
        onset_time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          title: Onset Time
        detected_index:
          description: The observation that raised it. Never revised.
          title: Detected Index
          type: integer
        detected_time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          title: Detected Time
        revised_index:
          description: The observation that led to this revision.
          title: Revised Index
          type: integer
        end_index:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: 'For a spike or an absence: the first observation back to normal,
            or null.'
          title: End Index
        end_time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          default: null
          title: End Time
        kind:
          anyOf:
          - enum:
            - spike
            - level
            - variance
            - trend
            - dynamics
            - correlation
            - latent_dimension
            - absent
            type: string
          - type: string
          description: What changed. Later releases may add kinds.
          title: Kind
        direction:
          anyOf:
          - enum:
            - up
            - down
            type: string
          - type: 'null'
          title: Direction
        size:
          description: The departure, in multiples of the stream's usual movement.
          title: Size
          type: number
        severity:
          description: A revision may raise it, and never lowers it.
          enum:
          - info
          - warning
          - critical
          title: Severity
          type: string
        previous_severity:
          anyOf:
          - enum:
            - info
            - warning
            - critical
            type: string
          - type: 'null'
          default: null
          description: That of the revision before. Null if there is none, or unknown.
          title: Previous Severity
        reverses:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The id of the alarm that it undoes.
          title: Reverses
        also_reverses:
          default: []
          description: The ids of any further alarms that it undoes.
          items:
            type: string
          title: Also Reverses
          type: array
        evidence_bits:
          description: The code length saved by declaring the change.
          title: Evidence Bits
          type: number
        before:
          $ref: '#/components/schemas/Regime'
        after:
          $ref: '#/components/schemas/Regime'
        channels:
          default: []
          description: Empty for one channel.
          items:
            $ref: '#/components/schemas/ChannelShare'
          title: Channels
          type: array
        young:
          default: false
          description: Whether the stream was too young to know its cycle.
          title: Young
          type: boolean
        backfill:
          default: false
          description: Whether history raised it. It pages nobody.
          title: Backfill
          type: boolean
        summary:
          description: One sentence for a pager.
          title: Summary
          type: string
        onset_label:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: 'Along an axis of names: the onset''s.'
          title: Onset Label
        detected_label:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: 'Along an axis of names: the detection''s.'
          title: Detected Label
        unconfirmed:
          default: false
          description: Whether the series ended before it could be confirmed.
          title: Unconfirmed
          type: boolean
      required:
      - id
      - revision
      - stream
      - labels
      - onset_index
      - onset_time
      - detected_index
      - detected_time
      - revised_index
      - end_index
      - end_time
      - kind
      - direction
      - size
      - severity
      - previous_severity
      - reverses
      - also_reverses
      - evidence_bits
      - before
      - after
      - channels
      - young
      - backfill
      - summary
      title: Alarm
      type: object
    AlarmMessage:
      description: A new alarm, or a better estimate that replaces the alarm of the
        same id.
      properties:
        type:
          enum:
          - alarm
          - revision
          title: Type
          type: string
        cursor:
          title: Cursor
          type: string
        alarm:
          $ref: '#/components/schemas/Alarm'
      required:
      - type
      - cursor
      - alarm
      title: AlarmMessage
      type: object
    ChannelShare:
      properties:
        name:
          title: Name
          type: string
        share:
          title: Share
          type: number
      required:
      - name
      - share
      title: ChannelShare
      type: object
    Incident:
      properties:
        id:
          description: Stable across revisions.
          title: Id
          type: string
        revision:
          description: 0 when opened. Keep the highest for each id.
          title: Revision
          type: integer
        status:
          enum:
          - open
          - resolved
          title: Status
          type: string
        resolution:
          anyOf:
          - enum:
            - recovered
            - settled
            - manual
            type: string
          - type: 'null'
          description: Null while it is open.
          title: Resolution
        severity:
          description: Its worst alarm's, and at least `warning`.
          enum:
          - info
          - warning
          - critical
          title: Severity
          type: string
        title:
          description: One sentence for a pager.
          title: Title
          type: string
        onset_time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          description: Null only for a table without times.
          title: Onset Time
        opened_time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          title: Opened Time
        resolved_time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          title: Resolved Time
        labels:
          additionalProperties:
            type: string
          description: What all its streams share.
          title: Labels
          type: object
        stream_count:
          title: Stream Count
          type: integer
        alarm_count:
          title: Alarm Count
          type: integer
        alarms:
          description: The most telling first, and at most 100.
          items:
            $ref: '#/components/schemas/Alarm'
          title: Alarms
          type: array
        suspects:
          description: The best first.
          items:
            $ref: '#/components/schemas/Suspect'
          title: Suspects
          type: array
        markers:
          description: Those just before its onset, the nearest first.
          items:
            $ref: '#/components/schemas/Marker'
          title: Markers
          type: array
        escalations:
          description: How often it has become much worse.
          title: Escalations
          type: integer
        acknowledged:
          title: Acknowledged
          type: boolean
        silenced:
          description: Whether silences cover it, so that it pages nobody.
          title: Silenced
          type: boolean
      required:
      - id
      - revision
      - status
      - resolution
      - severity
      - title
      - onset_time
      - opened_time
      - resolved_time
      - labels
      - stream_count
      - alarm_count
      - alarms
      - suspects
      - markers
      - escalations
      - acknowledged
      - silenced
      title: Incident
      type: object
    IncidentMessage:
      description: A new incident, or a revision that replaces the incident of the
        same id.
      properties:
        type:
          const: incident
          title: Type
          type: string
        cursor:
          title: Cursor
          type: string
        incident:
          $ref: '#/components/schemas/Incident'
      required:
      - type
      - cursor
      - incident
      title: IncidentMessage
      type: object
    Marker:
      description: A deploy, or another event that may explain an incident.
      properties:
        id:
          title: Id
          type: string
        text:
          title: Text
          type: string
        time:
          format: date-time
          title: Time
          type: string
        labels:
          additionalProperties:
            type: string
          default: {}
          description: Of the streams that it concerns.
          title: Labels
          type: object
      required:
      - id
      - text
      - time
      - labels
      title: Marker
      type: object
    Notice:
      description: '`hello` comes first, `gap` says that events may be lost, `heartbeat`
        fills a silence.'
      properties:
        type:
          enum:
          - hello
          - gap
          - heartbeat
          title: Type
          type: string
        cursor:
          description: Resume after this.
          title: Cursor
          type: string
      required:
      - type
      - cursor
      title: Notice
      type: object
    Regime:
      description: One side of a change, in the stream's own units.
      properties:
        level:
          description: The mean, without lone spikes.
          title: Level
          type: number
        spread:
          description: The standard deviation about the level or the trend.
          title: Spread
          type: number
        slope:
          description: The trend per observation, or 0 if there is none.
          title: Slope
          type: number
        autocorrelation:
          description: The correlation between neighbours.
          title: Autocorrelation
          type: number
        order:
          description: The autoregressive order.
          title: Order
          type: integer
        latent_dimension:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: Null for one channel.
          title: Latent Dimension
        span:
          anyOf:
          - maxItems: 2
            minItems: 2
            prefixItems:
            - type: integer
            - type: integer
            type: array
          - type: 'null'
          default: null
          description: The first and last index of the observations that it describes.
          title: Span
        expected:
          default: false
          description: Whether `level` is what a season predicted for that span.
          title: Expected
          type: boolean
      required:
      - level
      - spread
      - slope
      - autocorrelation
      - order
      - latent_dimension
      - span
      - expected
      title: Regime
      type: object
    Suspect:
      description: A label's value that sets an incident's streams apart from the
        others.
      properties:
        label:
          title: Label
          type: string
        value:
          title: Value
          type: string
        score:
          description: From 0 to 1, which is for exactly the incident's streams.
          title: Score
          type: number
      required:
      - label
      - value
      - score
      title: Suspect
      type: object
