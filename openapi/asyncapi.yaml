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
          description: 'For a spike: the first observation back to normal, or null.'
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
      required:
      - level
      - spread
      - slope
      - autocorrelation
      - order
      - latent_dimension
      title: Regime
      type: object
