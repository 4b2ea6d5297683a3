# Our own routes. The server adds `info`, `servers` and the schema of the crew's inputs.
openapi: 3.1.0
info: {}
servers: []
paths:
  /v1/info:
    get:
      operationId: get_info
      summary: What is served, and the inputs that it takes.
      responses:
        "200":
          description: The crew or the flow.
          content:
            application/json:
              schema:
                type: object
                required: [name, description, kind, inputs]
                properties:
                  name: { type: string }
                  description: { type: string }
                  kind: { enum: [crew, flow] }
                  inputs: { type: object, description: A JSON Schema. }
                  message_input: { type: [string, "null"], description: The input that a message of a chat fills. }
        default: &refused { $ref: "#/components/responses/Error" }
  /v1/runs:
    post:
      operationId: start_run
      summary: Starts a run. It is stored before the reply is sent.
      parameters: [&wait { $ref: "#/components/parameters/Wait" }, &key { $ref: "#/components/parameters/Key" }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                inputs: { $ref: "#/components/schemas/Inputs" }
                metadata: { type: object, description: Anything of your own. It comes back with the run. }
      responses: &accepted
        "202": &run { $ref: "#/components/responses/Run" }
        "200": { $ref: "#/components/responses/Run" }
        default: *refused
    get:
      operationId: list_runs
      summary: Lists the runs, the latest first.
      parameters:
        - { name: status, in: query, schema: { $ref: "#/components/schemas/Status" } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 20 } }
        - { name: cursor, in: query, description: The `next_cursor` of the page before., schema: { type: string } }
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [runs, next_cursor]
                properties:
                  runs: { type: array, items: { $ref: "#/components/schemas/Run" } }
                  next_cursor: { type: [string, "null"] }
        default: *refused
  /v1/runs/{id}:
    get:
      operationId: get_run
      summary: How a run stands, with what it has done and what it asks.
      parameters: [&id { $ref: "#/components/parameters/Id" }, *wait]
      responses: &with_the_run { "200": *run, default: *refused }
  /v1/runs/{id}/events:
    get:
      operationId: follow_run
      summary: Streams a run's events, until it ends or pauses.
      parameters:
        - *id
        - { name: after, in: query, description: The `id` of the last event that you have., schema: { type: integer } }
        - { name: Last-Event-ID, in: header, description: The same. It wins., schema: { type: integer } }
      responses:
        "200":
          description: Each `data` is one event as JSON. Those that are only live have no `id`.
          content: { text/event-stream: { schema: { type: string } } }
        "204": { description: The run has ended and has no more events. }
        default: *refused
  /v1/runs/{id}/answers:
    post:
      operationId: answer_run
      summary: Answers one of a run's questions. To send the same answer again is harmless.
      parameters: [*id, *wait]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [question, decision]
              additionalProperties: false
              properties:
                question: { type: string, description: The question's `id`. }
                decision: { enum: [approve, deny, answer, retry, skip, result] }
                text: { type: string, description: "The reason for `deny`, or the words of `answer` and `result`." }
                arguments: { type: object, description: "With `approve`, the arguments to call the tool with instead." }
                by: { type: string, description: Who decided. }
      responses: *with_the_run
  /v1/runs/{id}/cancel:
    post:
      operationId: cancel_run
      summary: Cancels a run that has not completed or failed.
      parameters: [*id]
      responses: *with_the_run
  /v1/runs/{id}/resume:
    post:
      operationId: resume_run
      summary: Goes on with a run that failed or was cancelled, from the call where it stopped.
      parameters: [*id, *wait]
      responses: *with_the_run
  /v1/runs/{id}/trace:
    get:
      operationId: trace_run
      summary: A run's steps, as a page.
      parameters: [*id]
      responses:
        "200": { description: The page., content: { text/html: { schema: { type: string } } } }
        default: *refused
  /v1/sessions:
    post:
      operationId: start_session
      summary: Starts a chat.
      responses:
        "201":
          description: Its id.
          content: { application/json: { schema: { type: object, required: [id], properties: { id: { type: string } } } } }
        default: *refused
  /v1/sessions/{id}:
    get:
      operationId: get_session
      summary: A chat's transcript.
      parameters: [*id]
      responses:
        "200":
          description: The session.
          content: { application/json: { schema: { $ref: "#/components/schemas/Session" } } }
        default: *refused
    delete:
      operationId: delete_session
      summary: Deletes a chat, and cancels any turn that is open.
      parameters: [*id]
      responses: { "204": { description: It is gone. }, default: *refused }
  /v1/sessions/{id}/messages:
    post:
      operationId: send_message
      summary: Starts a chat's next turn, which is a run.
      parameters: [*id, *wait, *key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              additionalProperties: false
              properties:
                text: { type: string }
                inputs: { type: object, description: The other inputs. The session keeps them for later turns. }
                metadata: { type: object }
      responses: *accepted
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
  parameters:
    Id: { name: id, in: path, required: true, schema: { type: string } }
    Wait:
      name: wait
      in: query
      description: Seconds to wait for the run to end or pause.
      schema: { type: number, minimum: 0, maximum: 3600 }
    Key:
      name: Idempotency-Key
      in: header
      description: The same key with the same request gives the same run. With another request it is a conflict.
      schema: { type: string, maxLength: 256 }
  responses:
    Run:
      description: The run.
      content: { application/json: { schema: { $ref: "#/components/schemas/Run" } } }
    Error:
      description: Why the request was refused.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: { type: object, required: [code, message], properties: { code: { type: string }, message: { type: string } } }
  schemas:
    Status: { enum: [queued, running, paused, completed, failed, cancelled] }
    Run:
      type: object
      required: [run_id, status, raw, questions, tasks, usage, warnings, inputs, metadata, created_at, updated_at]
      properties:
        run_id: { type: string }
        status: { $ref: "#/components/schemas/Status" }
        raw: { type: string, description: The answer. }
        json: { description: "The answer as JSON, if it is typed." }
        error: { type: [string, "null"] }
        questions: { type: array, items: { $ref: "#/components/schemas/Question" } }
        decisions: &objects { type: array, items: { type: object } }
        tasks: *objects
        sources: *objects
        methods: *objects
        state: { type: object, description: That of a flow. }
        usage: { type: object }
        warnings: { type: array, items: { type: string } }
        inputs: { type: object }
        metadata: { type: object }
        message: { type: [string, "null"], description: "What the person said, in a turn of a chat." }
        session_id: { type: [string, "null"] }
        created_at: { type: string, format: date-time }
        updated_at: { type: string, format: date-time }
    Question:
      type: object
      required: [id, kind, task]
      properties:
        id: { type: string }
        kind: { enum: [approval, review, feedback, unknown_outcome] }
        task: { type: string }
        tool: { type: [string, "null"] }
        arguments: {}
        parameters: { type: object, description: The JSON Schema that edited arguments must fit. }
        answer: { type: [string, "null"], description: What is to be reviewed. }
        message: { type: string }
        options: { type: array, items: { type: string } }
    Session:
      type: object
      required: [id, messages, run_id]
      properties:
        id: { type: string }
        messages:
          type: array
          items: { type: object, required: [role, content], properties: { role: { type: string }, content: { type: string } } }
        run_id: { type: [string, "null"], description: The turn that is under way or paused. }
        state: { type: object, description: That of a flow. }
        inputs: { type: object, description: Those that a crew's later turns keep. }
