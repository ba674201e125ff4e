components:
  responses:
    Conflict:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: The present state forbids it, or several masters know the id.
    Failure:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: Any other failure, such as 502 when Salt fails, or 503 when Salt or the database is away.
    Forbidden:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: A permission is lacking, or the request came from another site.
    NotFound:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: It does not exist, or you may not view it.
    PreconditionFailed:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: It has changed since you read the ETag that you sent as If-Match.
    RequestEntityTooLarge:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: The body, or a list in it, is over its limit.
    RequestTimeout:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: The body arrived too slowly.
    TooManyRequests:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: There have been too many wrong passwords.
    Unauthorized:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: No valid token or session was sent.
    UnprocessableEntity:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
      description: The request is malformed, or a value in it is refused.
  schemas:
    Abandoned:
      additionalProperties: false
      properties:
        excluded:
          type: boolean
        package:
          type: string
        version:
          type: string
      required:
        - excluded
        - package
        - version
      type: object
    Account:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        disabled:
          type: boolean
        display_name:
          type: string
        id:
          type: string
        issuer:
          description: Null for a local account.
          type:
            - string
            - "null"
        must_change_pw:
          type: boolean
        recovery_codes_left:
          format: int64
          type: integer
        roles:
          items:
            type: string
          type:
            - array
            - "null"
        second_factor:
          description: An unreadable one was stored under another secret key, and only its recovery codes work.
          enum:
            - "off"
            - "on"
            - unreadable
          type: string
        signed_in_at:
          format: date-time
          type:
            - string
            - "null"
        subject:
          type:
            - string
            - "null"
        username:
          type: string
      required:
        - id
        - username
        - display_name
        - issuer
        - subject
        - roles
        - disabled
        - must_change_pw
        - created_at
        - signed_in_at
        - second_factor
        - recovery_codes_left
      type: object
    AccountChange:
      additionalProperties: false
      properties:
        disabled:
          type: boolean
        display_name:
          type: string
        roles:
          items:
            type: string
          maxItems: 1000
          type: array
      type: object
    AccountList:
      additionalProperties: false
      properties:
        total:
          format: int64
          type: integer
        users:
          items:
            $ref: "#/components/schemas/Account"
          type:
            - array
            - "null"
      required:
        - total
        - users
      type: object
    Approval:
      additionalProperties: false
      properties:
        digest:
          type: string
      type: object
    AuditCheckBody:
      additionalProperties: false
      properties:
        head:
          description: An earlier head, which the chain must still hold.
          type: string
      type: object
    AuditEntry:
      additionalProperties: false
      properties:
        action:
          type: string
        address:
          type:
            - string
            - "null"
        args_json:
          additionalProperties: {}
          type: object
        at:
          format: date-time
          type: string
        change_reference:
          type:
            - string
            - "null"
        decision:
          description: deny if it was refused or failed.
          enum:
            - allow
            - deny
          type: string
        duration_ms:
          format: int64
          type: integer
        id:
          format: int64
          type: integer
        master:
          type:
            - string
            - "null"
        message:
          type: string
        minions:
          items:
            type: string
          type:
            - array
            - "null"
        outcome:
          description: open is still running; interrupted has no outcome and nothing working on it.
          enum:
            - succeeded
            - failed
            - refused
            - unknown
            - open
            - interrupted
          type: string
        resource:
          type: string
        result_code:
          format: int64
          type: integer
        salt_jid:
          type:
            - string
            - "null"
        user_id:
          type: string
        username:
          type: string
        via:
          type: string
      required:
        - id
        - at
        - user_id
        - username
        - via
        - address
        - action
        - resource
        - master
        - minions
        - args_json
        - salt_jid
        - change_reference
        - decision
        - outcome
        - message
        - result_code
        - duration_ms
      type: object
    AuditList:
      additionalProperties: false
      properties:
        entries:
          items:
            $ref: "#/components/schemas/AuditEntry"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - entries
      type: object
    AuditProblem:
      additionalProperties: false
      properties:
        kind:
          enum:
            - edited
            - removed
            - reordered
            - inserted
            - head_missing
          type: string
        message:
          type: string
        record:
          description: The id of the row at or just after the damage, or 0.
          format: int64
          type: integer
      required:
        - kind
        - record
        - message
      type: object
    AuditReport:
      additionalProperties: false
      properties:
        head:
          type: string
        intact:
          type: boolean
        problem_count:
          format: int64
          type: integer
        problems:
          description: The first 100.
          items:
            $ref: "#/components/schemas/AuditProblem"
          type:
            - array
            - "null"
        records:
          format: int64
          type: integer
      required:
        - intact
        - records
        - head
        - problem_count
        - problems
      type: object
    BurnDownPoint:
      additionalProperties: false
      properties:
        day:
          format: date
          type: string
        fixed:
          description: Those that have the fix, or do not have the package.
          format: int64
          type: integer
        minions:
          description: "Those that are not fixed: last seen with the update open, or with the package half-configured."
          format: int64
          type: integer
        not_known:
          description: Those of which neither can be said, such as a minion that was never scanned.
          format: int64
          type: integer
      required:
        - day
        - minions
        - not_known
        - fixed
      type: object
    CadenceChange:
      additionalProperties: false
      properties:
        interval_seconds:
          additionalProperties:
            format: int64
            type: integer
          description: By poller name. Pollers that are left out keep theirs.
          type: object
      required:
        - interval_seconds
      type: object
    Calendar:
      additionalProperties: false
      properties:
        entries:
          items:
            $ref: "#/components/schemas/CalendarEntry"
          type:
            - array
            - "null"
        from:
          format: date-time
          type: string
        until:
          format: date-time
          type: string
      required:
        - from
        - until
        - entries
      type: object
    CalendarEntry:
      additionalProperties: false
      properties:
        detail:
          type: string
        ends_at:
          description: Null for a rollout whose opening lasts more than a day, as it does without a window.
          format: date-time
          type:
            - string
            - "null"
        id:
          description: That of the freeze, window, rollout or recurrence.
          format: int64
          type: integer
        kind:
          enum:
            - freeze
            - window
            - rollout
            - recurrence
          type: string
        starts_at:
          description: For a rollout whose opening has begun, now.
          format: date-time
          type: string
        state:
          description: A word or two, for people.
          type:
            - string
            - "null"
        tentative:
          description: It happens only if someone acts, or a freeze is in its way.
          type: boolean
        title:
          type: string
        uid:
          description: It stays the same when the entry's hours or words change.
          type: string
      required:
        - uid
        - kind
        - id
        - title
        - starts_at
        - ends_at
        - state
        - detail
        - tentative
      type: object
    CallDraft:
      additionalProperties: false
      properties:
        args:
          items:
            type: string
          type:
            - array
            - "null"
        client:
          enum:
            - local
            - runner
            - wheel
          type: string
        format:
          description: The format of text, if it is not to be detected.
          type: string
        fun:
          type: string
        kwargs:
          additionalProperties: {}
          type: object
        target:
          description: For the type list, ids separated by commas. It also serves a text that names no target.
          type: string
        target_type:
          description: glob by default.
          type: string
        text:
          description: Calls in any format, in place of fun, args, kwargs and client.
          type: string
      type: object
    CallPreview:
      additionalProperties: false
      properties:
        calls:
          items:
            $ref: "#/components/schemas/CallReview"
          type:
            - array
            - "null"
        format:
          type:
            - string
            - "null"
        formats:
          items:
            $ref: "#/components/schemas/CallWritten"
          type:
            - array
            - "null"
        notes:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - format
        - notes
        - calls
        - formats
      type: object
    CallRequest:
      additionalProperties: false
      properties:
        args:
          items:
            type: string
          type:
            - array
            - "null"
        call:
          description: Which of several calls in text, from 1.
          format: int64
          minimum: 1
          type: integer
        client:
          enum:
            - local
            - runner
            - wheel
          type: string
        confirmation:
          description: From the call's preview. A raw call needs it, and it works once.
          maxLength: 200
          type: string
        format:
          description: The format of text, if it is not to be detected.
          type: string
        fun:
          type: string
        kwargs:
          additionalProperties: {}
          type: object
        target:
          description: For the type list, ids separated by commas. It also serves a text that names no target.
          type: string
        target_type:
          description: glob by default.
          type: string
        text:
          description: Calls in any format, in place of fun, args, kwargs and client.
          type: string
      type: object
    CallReview:
      additionalProperties: false
      properties:
        allowed:
          type: boolean
        args:
          items: {}
          type:
            - array
            - "null"
        client:
          type: string
        confirmation:
          type:
            - string
            - "null"
        fun:
          type: string
        kwargs:
          additionalProperties: {}
          type: object
        minions:
          items:
            type: string
          type:
            - array
            - "null"
        offline:
          items:
            type: string
          type:
            - array
            - "null"
        options:
          additionalProperties: {}
          type: object
        raw:
          type: boolean
        refusal:
          $ref: "#/components/schemas/Error"
        undecided:
          description: Minions whose grains the master lacks. A raw call leaves them out.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - client
        - fun
        - args
        - kwargs
        - options
        - minions
        - offline
        - undecided
        - raw
        - allowed
        - confirmation
      type: object
    CallWritten:
      additionalProperties: false
      properties:
        format:
          type: string
        notes:
          items:
            type: string
          type:
            - array
            - "null"
        reason:
          type:
            - string
            - "null"
        text:
          type:
            - string
            - "null"
      required:
        - format
        - text
        - reason
        - notes
      type: object
    CandidateVersion:
      additionalProperties: false
      properties:
        advisories:
          items:
            type: string
          type:
            - array
            - "null"
        cves:
          items:
            type: string
          type:
            - array
            - "null"
        minions:
          format: int64
          type: integer
        scheme:
          enum:
            - deb
            - rpm
          type: string
        security:
          type: boolean
        version:
          type: string
      required:
        - version
        - scheme
        - minions
        - security
        - advisories
        - cves
      type: object
    Cause:
      additionalProperties: false
      properties:
        reason:
          description: A stable code, such as source_missing.
          type: string
        remedy:
          type: string
        subject:
          description: The repository, release or kernel that it is about.
          type:
            - string
            - "null"
        text:
          type: string
      required:
        - reason
        - subject
        - text
        - remedy
      type: object
    Change:
      additionalProperties: false
      properties:
        new:
          type: string
        old:
          type: string
        package:
          type: string
      required:
        - package
        - old
        - new
      type: object
    ChangeCheck:
      additionalProperties: false
      properties:
        ca:
          description: PEM certificates to trust in place of the system's.
          type: string
        conditions:
          description: The answer is yes if its status is 200 and its JSON meets them all.
          items:
            $ref: "#/components/schemas/Condition"
          type:
            - array
            - "null"
        enabled:
          description: Whether rollouts need its yes. It can be tried while it is off.
          type: boolean
        has_secret:
          type: boolean
        header:
          description: A header to send the secret in instead, as it is.
          type: string
        secret_unreadable:
          description: The secret was stored under another secret key, so every answer is no.
          type: boolean
        url:
          description: An https URL to GET, with {reference} in its path or query.
          type: string
        username:
          description: With it, the secret is the password of basic authentication. Without it or a header, the secret is a bearer token.
          type: string
      required:
        - has_secret
        - secret_unreadable
        - enabled
      type: object
    ChangeCheckDraft:
      additionalProperties: false
      properties:
        ca:
          description: PEM certificates to trust in place of the system's.
          type: string
        clear_secret:
          type: boolean
        conditions:
          description: The answer is yes if its status is 200 and its JSON meets them all.
          items:
            $ref: "#/components/schemas/Condition"
          type:
            - array
            - "null"
        enabled:
          description: Whether rollouts need its yes. It can be tried while it is off.
          type: boolean
        header:
          description: A header to send the secret in instead, as it is.
          type: string
        secret:
          description: Leave it out to keep the stored one, unless the URL's host changes.
          type: string
          writeOnly: true
        url:
          description: An https URL to GET, with {reference} in its path or query.
          type: string
        username:
          description: With it, the secret is the password of basic authentication. Without it or a header, the secret is a bearer token.
          type: string
      required:
        - enabled
      type: object
    ChangeCheckReference:
      additionalProperties: false
      properties:
        change_reference:
          type: string
      required:
        - change_reference
      type: object
    ChangeCheckVerdict:
      additionalProperties: false
      properties:
        answer:
          description: Only yes lets a rollout go ahead.
          enum:
            - "yes"
            - "no"
            - no_answer
          type: string
        message:
          type: string
      required:
        - answer
        - message
      type: object
    ComplianceAge:
      additionalProperties: false
      properties:
        from_days:
          format: int64
          type: integer
        minions:
          format: int64
          type: integer
        until_days:
          description: Exclusive, and 0 for no end.
          format: int64
          type: integer
      required:
        - from_days
        - until_days
        - minions
      type: object
    ComplianceBurnDown:
      additionalProperties: false
      properties:
        about:
          type: string
        at:
          description: "The moment answered for: the last of a past day, or else the present."
          format: date-time
          type: string
        catching_up:
          description: So much has just changed that some verdicts are still the earlier ones.
          type: boolean
        day:
          format: date
          type: string
        first_day:
          description: The first day that the record covers.
          format: date
          type: string
        group:
          $ref: "#/components/schemas/ComplianceGroup"
          description: Null for everyone.
        past:
          type: boolean
        points:
          description: Oldest first. The last is the present.
          items:
            $ref: "#/components/schemas/BurnDownPoint"
          type:
            - array
            - "null"
        related:
          description: Other names for what may be the same package. A minion that waits only for one of these is not known.
          items:
            $ref: "#/components/schemas/RelatedPackage"
          type:
            - array
            - "null"
        time_zone:
          description: The zone whose midnight ends a day.
          type: string
      required:
        - about
        - points
        - related
        - day
        - at
        - past
        - time_zone
        - first_day
        - group
        - catching_up
      type: object
    ComplianceCounts:
      additionalProperties: false
      properties:
        compliant:
          format: int64
          type: integer
        due_soon:
          format: int64
          type: integer
        exempt:
          format: int64
          type: integer
        overdue:
          format: int64
          type: integer
        unknown:
          format: int64
          type: integer
      required:
        - compliant
        - due_soon
        - overdue
        - exempt
        - unknown
      type: object
    ComplianceEvidence:
      additionalProperties: false
      properties:
        at:
          description: "The moment answered for: the last of a past day, or else the present."
          format: date-time
          type: string
        audit_head:
          description: The hash of the audit chain's newest link when this was read.
          type: string
        audit_length:
          description: That link's position in the chain.
          format: int64
          type: integer
        catching_up:
          description: So much has just changed that some verdicts are still the earlier ones.
          type: boolean
        counts:
          $ref: "#/components/schemas/ComplianceCounts"
        day:
          format: date
          type: string
        exemptions:
          description: Those that covered any of the minions. Each lists only those.
          items:
            $ref: "#/components/schemas/Exemption"
          type:
            - array
            - "null"
        first_day:
          description: The first day that the record covers.
          format: date
          type: string
        group:
          $ref: "#/components/schemas/ComplianceGroup"
          description: Null for everyone.
        groups:
          items:
            $ref: "#/components/schemas/ComplianceSlice"
          type:
            - array
            - "null"
        partial:
          description: The user may not view every minion, and the others are not counted.
          type: boolean
        past:
          type: boolean
        percent:
          description: Compliant and due soon, of all that are not exempt, rounded down to a tenth. Null with none to judge.
          format: double
          type:
            - number
            - "null"
        policies:
          description: Those that bound any of the minions, as they were then.
          items:
            $ref: "#/components/schemas/CompliancePolicy"
          type:
            - array
            - "null"
        time_zone:
          description: The zone whose midnight ends a day.
          type: string
        total:
          description: The sum of the counts.
          format: int64
          type: integer
      required:
        - groups
        - policies
        - exemptions
        - partial
        - audit_head
        - audit_length
        - day
        - at
        - past
        - time_zone
        - first_day
        - group
        - catching_up
        - counts
        - total
        - percent
      type: object
    ComplianceFindingList:
      additionalProperties: false
      properties:
        at:
          description: "The moment answered for: the last of a past day, or else the present."
          format: date-time
          type: string
        catching_up:
          description: So much has just changed that some verdicts are still the earlier ones.
          type: boolean
        day:
          format: date
          type: string
        findings:
          description: By minion, then oldest first.
          items:
            $ref: "#/components/schemas/Finding"
          type:
            - array
            - "null"
        first_day:
          description: The first day that the record covers.
          format: date
          type: string
        group:
          $ref: "#/components/schemas/ComplianceGroup"
          description: Null for everyone.
        more:
          description: There is a further page.
          type: boolean
        past:
          type: boolean
        time_zone:
          description: The zone whose midnight ends a day.
          type: string
      required:
        - findings
        - more
        - day
        - at
        - past
        - time_zone
        - first_day
        - group
        - catching_up
      type: object
    ComplianceGroup:
      additionalProperties: false
      properties:
        id:
          format: int64
          type: integer
        name:
          type: string
      required:
        - id
        - name
      type: object
    ComplianceGroupList:
      additionalProperties: false
      properties:
        groups:
          description: Those that were deleted after the day are included.
          items:
            $ref: "#/components/schemas/ComplianceGroup"
          type:
            - array
            - "null"
      required:
        - groups
      type: object
    ComplianceHost:
      additionalProperties: false
      properties:
        cause:
          description: The rule that decided the state.
          examples:
            - update
          type: string
        exemption_id:
          description: The exemption that decided the state, if one did.
          format: int64
          type:
            - integer
            - "null"
        groups:
          items:
            type: string
          type:
            - array
            - "null"
        id:
          type: string
        limits:
          $ref: "#/components/schemas/ComplianceLimits"
          description: The strictest of those policies' limits.
        master:
          type: string
        os:
          type: string
        package:
          description: The package that decided the state, if one did.
          type:
            - string
            - "null"
        policies:
          description: The names of those that bound it.
          items:
            type: string
          type:
            - array
            - "null"
        reason:
          examples:
            - openssl has waited 19 days; the limit is 14.
          type: string
        remedy:
          description: What to do about a minion whose state is unknown.
          type:
            - string
            - "null"
        since:
          description: When it entered the state, as far back as the record goes.
          format: date-time
          type: string
        state:
          enum:
            - compliant
            - due_soon
            - overdue
            - exempt
            - unknown
          type: string
      required:
        - master
        - id
        - state
        - cause
        - reason
        - remedy
        - package
        - exemption_id
        - since
        - os
        - groups
        - policies
        - limits
      type: object
    ComplianceHostList:
      additionalProperties: false
      properties:
        at:
          description: "The moment answered for: the last of a past day, or else the present."
          format: date-time
          type: string
        catching_up:
          description: So much has just changed that some verdicts are still the earlier ones.
          type: boolean
        counts:
          $ref: "#/components/schemas/ComplianceCounts"
          description: Of those that match everything but state.
        day:
          format: date
          type: string
        first_day:
          description: The first day that the record covers.
          format: date
          type: string
        group:
          $ref: "#/components/schemas/ComplianceGroup"
          description: Null for everyone.
        hosts:
          items:
            $ref: "#/components/schemas/ComplianceHost"
          type:
            - array
            - "null"
        past:
          type: boolean
        time_zone:
          description: The zone whose midnight ends a day.
          type: string
        total:
          description: How many match, on every page.
          format: int64
          type: integer
      required:
        - total
        - counts
        - hosts
        - day
        - at
        - past
        - time_zone
        - first_day
        - group
        - catching_up
      type: object
    ComplianceLimits:
      additionalProperties: false
      properties:
        critical_days:
          description: "Default: security_days."
          format: int64
          minimum: 1
          type: integer
        exploited_days:
          description: "For a vulnerability that is known to be exploited, if that is sooner than its severity's. Default: critical_days."
          format: int64
          minimum: 1
          type: integer
        important_days:
          description: "Default: security_days."
          format: int64
          minimum: 1
          type: integer
        lists_days:
          description: How old the package lists may be.
          format: int64
          type: integer
        low_days:
          description: "Default: security_days."
          format: int64
          minimum: 1
          type: integer
        moderate_days:
          description: "Default: security_days."
          format: int64
          minimum: 1
          type: integer
        other_days:
          description: For any other update.
          format: int64
          type: integer
        reboot_days:
          description: For a needed reboot, or restart of services.
          format: int64
          type: integer
        scan_days:
          description: How old the last good scan may be.
          format: int64
          type: integer
        security_days:
          description: For a security update, and for one that may be.
          format: int64
          type: integer
        warning_days:
          description: How long before a deadline a minion is due soon.
          format: int64
          type: integer
      required:
        - security_days
        - other_days
        - reboot_days
        - scan_days
        - lists_days
        - warning_days
      type: object
    CompliancePackage:
      additionalProperties: false
      properties:
        alone:
          description: Those of them on which nothing else is wrong.
          format: int64
          type: integer
        overdue:
          description: The minions on which it is overdue.
          format: int64
          type: integer
        package:
          type: string
      required:
        - package
        - overdue
        - alone
      type: object
    CompliancePoint:
      additionalProperties: false
      properties:
        counts:
          $ref: "#/components/schemas/ComplianceCounts"
        day:
          format: date
          type: string
        percent:
          description: Compliant and due soon, of all that are not exempt, rounded down to a tenth. Null with none to judge.
          format: double
          type:
            - number
            - "null"
        total:
          description: The sum of the counts.
          format: int64
          type: integer
      required:
        - day
        - counts
        - total
        - percent
      type: object
    CompliancePolicy:
      additionalProperties: false
      properties:
        changed_by:
          description: Null for the policy that Saltern ships with, until it is edited.
          type:
            - string
            - "null"
        group:
          description: The group's name.
          type:
            - string
            - "null"
        group_id:
          description: The group that it binds. Null binds everyone.
          format: int64
          type:
            - integer
            - "null"
        id:
          format: int64
          type: integer
        limits:
          $ref: "#/components/schemas/ComplianceLimits"
          description: Where several policies bind a minion, the strictest of each limit wins.
        name:
          examples:
            - Production
          type: string
        since:
          description: When it was last saved, or null likewise.
          format: date-time
          type:
            - string
            - "null"
      required:
        - id
        - group
        - changed_by
        - since
        - name
        - limits
      type: object
    CompliancePolicyDraft:
      additionalProperties: false
      properties:
        group_id:
          description: The group that it binds. Null binds everyone.
          format: int64
          type:
            - integer
            - "null"
        limits:
          $ref: "#/components/schemas/ComplianceLimits"
          description: Where several policies bind a minion, the strictest of each limit wins.
        name:
          examples:
            - Production
          type: string
      required:
        - name
        - limits
      type: object
    CompliancePolicyList:
      additionalProperties: false
      properties:
        policies:
          items:
            $ref: "#/components/schemas/CompliancePolicy"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - policies
      type: object
    ComplianceSettings:
      additionalProperties: false
      properties:
        retention_days:
          description: How long history is kept. Older history is deleted within the hour.
          format: int64
          type: integer
        time_zone:
          description: The zone whose midnight ends a day, such as Europe/Berlin. Days that are over keep the zone that they had.
          type: string
      required:
        - retention_days
        - time_zone
      type: object
    ComplianceSlice:
      additionalProperties: false
      properties:
        counts:
          $ref: "#/components/schemas/ComplianceCounts"
        key:
          description: With by, selects its hosts. Empty where the system or the grain is not known.
          type: string
        label:
          type: string
        percent:
          description: Compliant and due soon, of all that are not exempt, rounded down to a tenth. Null with none to judge.
          format: double
          type:
            - number
            - "null"
        total:
          description: The sum of the counts.
          format: int64
          type: integer
      required:
        - key
        - label
        - counts
        - total
        - percent
      type: object
    ComplianceStretch:
      additionalProperties: false
      properties:
        from:
          format: date-time
          type: string
        reason:
          description: As of its end.
          type: string
        state:
          enum:
            - compliant
            - due_soon
            - overdue
            - exempt
            - unknown
          type: string
        until:
          format: date-time
          type: string
      required:
        - from
        - until
        - state
        - reason
      type: object
    ComplianceSummary:
      additionalProperties: false
      properties:
        ages:
          description: Empty for a past day. Unknown and wholly exempt minions are in no bucket.
          items:
            $ref: "#/components/schemas/ComplianceAge"
          type:
            - array
            - "null"
        at:
          description: "The moment answered for: the last of a past day, or else the present."
          format: date-time
          type: string
        breakdown:
          description: Most overdue and unknown first. A minion counts once for each of its groups or values.
          items:
            $ref: "#/components/schemas/ComplianceSlice"
          type:
            - array
            - "null"
        catching_up:
          description: So much has just changed that some verdicts are still the earlier ones.
          type: boolean
        counts:
          $ref: "#/components/schemas/ComplianceCounts"
        day:
          format: date
          type: string
        first_day:
          description: The first day that the record covers.
          format: date
          type: string
        group:
          $ref: "#/components/schemas/ComplianceGroup"
          description: Null for everyone.
        packages:
          description: The ten that are overdue on the most minions. Empty for a past day.
          items:
            $ref: "#/components/schemas/CompliancePackage"
          type:
            - array
            - "null"
        past:
          type: boolean
        percent:
          description: Compliant and due soon, of all that are not exempt, rounded down to a tenth. Null with none to judge.
          format: double
          type:
            - number
            - "null"
        time_zone:
          description: The zone whose midnight ends a day.
          type: string
        total:
          description: The sum of the counts.
          format: int64
          type: integer
      required:
        - breakdown
        - ages
        - packages
        - day
        - at
        - past
        - time_zone
        - first_day
        - group
        - catching_up
        - counts
        - total
        - percent
      type: object
    ComplianceTrend:
      additionalProperties: false
      properties:
        at:
          description: "The moment answered for: the last of a past day, or else the present."
          format: date-time
          type: string
        catching_up:
          description: So much has just changed that some verdicts are still the earlier ones.
          type: boolean
        day:
          format: date
          type: string
        first_day:
          description: The first day that the record covers.
          format: date
          type: string
        group:
          $ref: "#/components/schemas/ComplianceGroup"
          description: Null for everyone.
        past:
          type: boolean
        points:
          description: Oldest first. The last is the present.
          items:
            $ref: "#/components/schemas/CompliancePoint"
          type:
            - array
            - "null"
        time_to_patch:
          $ref: "#/components/schemas/PatchTimes"
        time_zone:
          description: The zone whose midnight ends a day.
          type: string
      required:
        - points
        - time_to_patch
        - day
        - at
        - past
        - time_zone
        - first_day
        - group
        - catching_up
      type: object
    Condition:
      additionalProperties: false
      properties:
        field:
          description: A path into the JSON, parted by dots, such as result.0.state.
          type: string
        values:
          description: The field must be one of these, in any case. {reference} stands for the change reference.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - field
        - values
      type: object
    Confirmation:
      additionalProperties: false
      properties:
        allow_more_than_eight_minions:
          type: boolean
        change_reference:
          type: string
        confirm_real_apply:
          type: boolean
        name:
          description: What the list of rollouts calls it.
          type: string
        options:
          $ref: "#/components/schemas/Options"
      type: object
    Counts:
      additionalProperties: false
      properties:
        compliant:
          format: int64
          type: integer
        due_soon:
          format: int64
          type: integer
        exempt:
          format: int64
          type: integer
        overdue:
          format: int64
          type: integer
        unknown:
          format: int64
          type: integer
      required:
        - compliant
        - due_soon
        - overdue
        - exempt
        - unknown
      type: object
    CreatedAccount:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        disabled:
          type: boolean
        display_name:
          type: string
        id:
          type: string
        issuer:
          description: Null for a local account.
          type:
            - string
            - "null"
        must_change_pw:
          type: boolean
        recovery_codes_left:
          format: int64
          type: integer
        roles:
          items:
            type: string
          type:
            - array
            - "null"
        second_factor:
          description: An unreadable one was stored under another secret key, and only its recovery codes work.
          enum:
            - "off"
            - "on"
            - unreadable
          type: string
        signed_in_at:
          format: date-time
          type:
            - string
            - "null"
        subject:
          type:
            - string
            - "null"
        temporary_password:
          description: Null if the request chose the password.
          type:
            - string
            - "null"
        username:
          type: string
      required:
        - id
        - username
        - display_name
        - issuer
        - subject
        - roles
        - disabled
        - must_change_pw
        - created_at
        - signed_in_at
        - second_factor
        - recovery_codes_left
        - temporary_password
      type: object
    CreatedSubscription:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        expires_at:
          format: date-time
          type: string
        id:
          description: Revoke it as the token with this id.
          type: string
        name:
          type: string
        url:
          description: Only a path, unless the console runs with --public-url.
          type: string
        used_at:
          format: date-time
          type:
            - string
            - "null"
      required:
        - url
        - id
        - name
        - created_at
        - expires_at
        - used_at
      type: object
    CreatedToken:
      additionalProperties: false
      properties:
        calendar:
          description: It opens only the iCalendar feed.
          type: boolean
        created_at:
          format: date-time
          type: string
        expires_at:
          format: date-time
          type: string
        id:
          type: string
        name:
          type: string
        permissions:
          description: Null if it holds whatever its owner does.
          items:
            type: string
          type:
            - array
            - "null"
        token:
          type: string
        used_at:
          format: date-time
          type:
            - string
            - "null"
      required:
        - token
        - id
        - name
        - permissions
        - created_at
        - expires_at
        - used_at
        - calendar
      type: object
    Credentials:
      additionalProperties: false
      properties:
        code:
          description: "For an account with a second factor: the app's code, or a recovery code."
          maxLength: 64
          type: string
        password:
          maxLength: 1024
          type: string
        username:
          maxLength: 1024
          type: string
      required:
        - username
        - password
      type: object
    Cycle:
      additionalProperties: false
      properties:
        rings:
          description: Each comes before those that follow it.
          items:
            $ref: "#/components/schemas/Ring"
          type:
            - array
            - "null"
      required:
        - rings
      type: object
    DeletedMinion:
      additionalProperties: false
      properties:
        deleted_at:
          description: When its key was found gone.
          format: date-time
          type: string
        fingerprint:
          type: string
        grains: {}
        id:
          type: string
        last_seen_at:
          format: date-time
          type:
            - string
            - "null"
        master:
          type: string
      required:
        - id
        - master
        - deleted_at
        - fingerprint
        - last_seen_at
        - grains
      type: object
    Delivery:
      additionalProperties: false
      properties:
        attempts:
          format: int64
          type: integer
        created_at:
          format: date-time
          type: string
        destination_id:
          type: string
        digest_id:
          description: The digest that is sent in its place, and whose state it shows.
          type: string
        error:
          type:
            - string
            - "null"
        id:
          type: string
        kind:
          type: string
        next_attempt_at:
          format: date-time
          type:
            - string
            - "null"
        state:
          enum:
            - waiting
            - delivered
            - failed
          type: string
        title:
          description: Null unless you may view every minion.
          type:
            - string
            - "null"
      required:
        - id
        - destination_id
        - kind
        - title
        - state
        - attempts
        - error
        - created_at
        - next_attempt_at
        - digest_id
      type: object
    DeliveryList:
      additionalProperties: false
      properties:
        deliveries:
          items:
            $ref: "#/components/schemas/Delivery"
          type:
            - array
            - "null"
      required:
        - deliveries
      type: object
    Destination:
      additionalProperties: false
      properties:
        channel:
          enum:
            - mail
            - webhook
            - slack
            - teams
          type: string
        digest:
          type: boolean
        group_ids:
          description: It hears only of these groups' members, or of the whole fleet if there are none.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        id:
          type: string
        kinds:
          items:
            enum:
              - approval_needed
              - starting_soon
              - paused
              - finished
              - pending_keys
              - exemption_requested
              - exemption_decided
              - exemption_expiring
              - report_failed
              - new_vulnerabilities
              - planned
              - missed
              - overdue
              - scans_failing
              - master_unreachable
              - master_back
            type: string
          type:
            - array
            - "null"
        name:
          type: string
        secrets_unreadable:
          description: Its secrets were stored under another secret key. It sends nothing until they are entered again.
          type: boolean
        settings:
          $ref: "#/components/schemas/DestinationSettings"
      required:
        - id
        - group_ids
        - digest
        - secrets_unreadable
        - name
        - channel
        - kinds
      type: object
    DestinationDraft:
      additionalProperties: false
      properties:
        channel:
          enum:
            - mail
            - webhook
            - slack
            - teams
          type: string
        digest:
          description: "Send a burst of one kind as one message. Default: true, but false for a webhook. In an update, leaving it out keeps what is stored."
          type: boolean
        group_ids:
          description: It hears only of these groups' members. With an empty list it hears of the whole fleet. In an update, leaving it out keeps what is stored.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        kinds:
          items:
            enum:
              - approval_needed
              - starting_soon
              - paused
              - finished
              - pending_keys
              - exemption_requested
              - exemption_decided
              - exemption_expiring
              - report_failed
              - new_vulnerabilities
              - planned
              - missed
              - overdue
              - scans_failing
              - master_unreachable
              - master_back
            type: string
          type:
            - array
            - "null"
        name:
          type: string
        secrets:
          $ref: "#/components/schemas/DestinationSecrets"
          description: In an update, one that is left out is kept.
        settings:
          $ref: "#/components/schemas/DestinationSettings"
      required:
        - name
        - channel
        - kinds
      type: object
    DestinationList:
      additionalProperties: false
      properties:
        destinations:
          items:
            $ref: "#/components/schemas/Destination"
          type:
            - array
            - "null"
      required:
        - destinations
      type: object
    DestinationSecrets:
      additionalProperties: false
      properties:
        client_secret:
          type: string
          writeOnly: true
        password:
          type: string
          writeOnly: true
        signing_secret:
          type: string
          writeOnly: true
        url:
          type: string
          writeOnly: true
      type: object
    DestinationSettings:
      additionalProperties: false
      properties:
        allow_http:
          description: Permits a webhook URL without TLS.
          type: boolean
        auth:
          description: "xoauth2, or for a password plain, login, scram-sha-256, scram-sha-1, cram-md5 or ntlm. Default: the first of the latter that the server offers."
          type: string
        ca:
          description: PEM certificates to trust instead of the system's.
          type: string
        client_id:
          description: For xoauth2.
          type: string
        from:
          type: string
        greeting:
          description: "The name to greet the mail server with. Default: the public URL's host, or else the sender's domain."
          type: string
        host:
          description: The mail server. For a webhook it is taken from the URL.
          type: string
        port:
          description: "Default: 587 for starttls, 465 for tls, 25 for none."
          format: int64
          minimum: 1
          type: integer
        scope:
          description: "For xoauth2. Default: that of Microsoft 365."
          type: string
        security:
          description: starttls (the default), tls or none.
          type: string
        to:
          items:
            type: string
          type:
            - array
            - "null"
        token_url:
          description: "For xoauth2: where the client credentials grant is asked for."
          type: string
        username:
          type: string
      type: object
    EffectivePermissions:
      additionalProperties: false
      properties:
        rights:
          items:
            $ref: "#/components/schemas/EffectiveRight"
          type:
            - array
            - "null"
      required:
        - rights
      type: object
    EffectiveRight:
      additionalProperties: false
      properties:
        globs:
          items:
            type: string
          type:
            - array
            - "null"
        matches:
          $ref: "#/components/schemas/PermissionMatches"
        meaning:
          type: string
        right:
          type: string
        roles:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - right
        - meaning
        - globs
        - roles
      type: object
    EndingRelease:
      additionalProperties: false
      properties:
        minions:
          format: int64
          type: integer
        name:
          description: What the filter release of /api/patches takes.
          type: string
        support_end:
          description: The first moment without fixes.
          format: date-time
          type: string
      required:
        - name
        - support_end
        - minions
      type: object
    Enrolment:
      additionalProperties: false
      properties:
        secret:
          description: In base32. Codes have 6 digits, last 30 seconds and use SHA-1.
          type: string
        uri:
          description: The same as an otpauth URI, for a QR code.
          type: string
      required:
        - secret
        - uri
      type: object
    Error:
      additionalProperties: false
      properties:
        code:
          description: A stable name for the cause.
          type: string
        detail:
          description: A sentence; or, for a malformed request, a list of {loc, msg, type}.
        guards:
          description: Every guard that refused an apply.
          items:
            $ref: "#/components/schemas/Guard"
          type:
            - array
            - "null"
      required:
        - detail
        - code
      type: object
    Exclusion:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        group:
          type: string
        id:
          format: int64
          type: integer
        master:
          type: string
        minion:
          type: string
        pattern:
          description: A shell glob for a package's name, name:arch or source package. After = it may have the one version that is excluded, as in nginx=1.22.1-9.
          type: string
        reason:
          type: string
      required:
        - id
        - created_by
        - created_at
        - pattern
        - reason
      type: object
    ExclusionID:
      additionalProperties: false
      properties:
        id:
          format: int64
          type: integer
      required:
        - id
      type: object
    ExclusionList:
      additionalProperties: false
      properties:
        exclusions:
          items:
            $ref: "#/components/schemas/Exclusion"
          type:
            - array
            - "null"
      required:
        - exclusions
      type: object
    ExclusionRequest:
      additionalProperties: false
      properties:
        allow_no_match:
          description: Without it, a pattern that matches no package installed there is refused with no_match.
          type: boolean
        group:
          type: string
        master:
          type: string
        minion:
          type: string
        pattern:
          description: A shell glob for a package's name, name:arch or source package. After = it may have the one version that is excluded, as in nginx=1.22.1-9.
          type: string
        reason:
          type: string
      required:
        - pattern
        - reason
      type: object
    ExemptMinion:
      additionalProperties: false
      properties:
        id:
          type: string
        master:
          type: string
      required:
        - master
        - id
      type: object
    Exemption:
      additionalProperties: false
      properties:
        approved_at:
          description: It counts from this moment.
          format: date-time
          type:
            - string
            - "null"
        approved_by:
          type:
            - string
            - "null"
        end_reason:
          type:
            - string
            - "null"
        ended_at:
          format: date-time
          type:
            - string
            - "null"
        ended_by:
          description: Who rejected, withdrew or revoked it.
          type:
            - string
            - "null"
        expires_at:
          description: The first moment at which it no longer counts.
          format: date-time
          type: string
        expires_soon:
          description: It is active, and expires within seven days.
          type: boolean
        id:
          format: int64
          type: integer
        last_day:
          format: date
          type: string
        minions:
          description: Those that the user may view.
          items:
            $ref: "#/components/schemas/ExemptMinion"
          type:
            - array
            - "null"
        owner:
          type: string
        package:
          description: Null if it covers a vulnerability, or the whole of each minion.
          type:
            - string
            - "null"
        reason:
          description: A fixed sentence for a user who may not view all its minions.
          type: string
        requested_at:
          format: date-time
          type: string
        requested_by:
          type: string
        status:
          description: A declined one was rejected or withdrawn before approval.
          enum:
            - requested
            - active
            - expired
            - revoked
            - declined
          type: string
        time_zone:
          description: The zone in which last_day ends.
          type: string
        vulnerability:
          type:
            - string
            - "null"
        whole:
          description: It covers no minion besides those listed.
          type: boolean
      required:
        - id
        - status
        - minions
        - whole
        - package
        - vulnerability
        - reason
        - owner
        - last_day
        - time_zone
        - expires_at
        - expires_soon
        - requested_by
        - requested_at
        - approved_by
        - approved_at
        - ended_by
        - ended_at
        - end_reason
      type: object
    ExemptionEnding:
      additionalProperties: false
      properties:
        reason:
          description: It is needed to reject someone else's request.
          type: string
      type: object
    ExemptionList:
      additionalProperties: false
      properties:
        exemptions:
          items:
            $ref: "#/components/schemas/Exemption"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - exemptions
      type: object
    ExemptionPreview:
      additionalProperties: false
      properties:
        minion_ids:
          items:
            type: string
          type:
            - array
            - "null"
        package:
          type: string
      required:
        - package
      type: object
    ExemptionRequest:
      additionalProperties: false
      properties:
        allow_no_match:
          description: Without it, a pattern that matches no package installed there is refused with no_match.
          type: boolean
        last_day:
          description: The last day on which it counts, at most 366 days ahead.
          examples:
            - "2026-06-30"
          type: string
        minion_ids:
          description: Exact ids, at most 5,000.
          items:
            type: string
          type: array
        owner:
          description: "The person or team that answers for it. Default: the requester."
          type: string
        package:
          description: A glob for a package or source package. With neither this nor vulnerability, each minion is wholly exempt.
          examples:
            - linux-image-*
          type: string
        reason:
          type: string
        vulnerability:
          description: One CVE, in place of a package.
          examples:
            - CVE-2024-6387
          type: string
      required:
        - minion_ids
        - reason
        - last_day
      type: object
    FactorProof:
      additionalProperties: false
      properties:
        code:
          maxLength: 64
          type: string
        password:
          maxLength: 1024
          type: string
      required:
        - code
        - password
      type: object
    FactorRequirement:
      additionalProperties: false
      properties:
        required:
          type: boolean
      required:
        - required
      type: object
    Feed:
      additionalProperties: false
      properties:
        attempted_at:
          format: date-time
          type:
            - string
            - "null"
        checked_at:
          description: When its data is known to have been current.
          format: date-time
          type:
            - string
            - "null"
        credit:
          type: string
        credit_url:
          type: string
        error:
          type:
            - string
            - "null"
        licence:
          type:
            - string
            - "null"
        name:
          type: string
        old:
          type: boolean
        records:
          description: Of every release in its archive.
          format: int64
          type: integer
        releases:
          items:
            $ref: "#/components/schemas/FeedRelease"
          type:
            - array
            - "null"
        shrunk:
          description: It was refused for being much smaller than before.
          type: boolean
        source:
          description: Without credentials. Null if it has no flag, and its public address is not allowed.
          type:
            - string
            - "null"
        step:
          description: "Of an import: waiting, asking, downloading (bytes), reading (records) or storing (packages)."
          type:
            - string
            - "null"
        step_done:
          format: int64
          type: integer
        step_total:
          format: int64
          type:
            - integer
            - "null"
        unreadable:
          items:
            $ref: "#/components/schemas/UnreadableRecord"
          type:
            - array
            - "null"
        warning:
          type:
            - string
            - "null"
      required:
        - name
        - source
        - releases
        - records
        - checked_at
        - attempted_at
        - old
        - step
        - step_done
        - step_total
        - error
        - warning
        - shrunk
        - unreadable
        - credit
        - credit_url
        - licence
      type: object
    FeedCoverage:
      additionalProperties: false
      properties:
        known:
          description: The minions whose vulnerabilities are all known.
          format: int64
          type: integer
        knows_exploited:
          description: False without a current list of exploited CVEs.
          type: boolean
        minions:
          format: int64
          type: integer
        not_known:
          format: int64
          type: integer
        reasons:
          additionalProperties:
            format: int64
            type: integer
          description: Those that are not known, by the code of their reason.
          type: object
      required:
        - minions
        - known
        - not_known
        - reasons
        - knows_exploited
      type: object
    FeedEffect:
      additionalProperties: false
      properties:
        after:
          $ref: "#/components/schemas/Counts"
        before:
          $ref: "#/components/schemas/Counts"
        changed:
          description: Minions whose state would change.
          format: int64
          type: integer
        not_known:
          description: Minions for which the feeds cannot tell everything.
          format: int64
          type: integer
        not_offered:
          description: Minions that are not offered a published fix.
          format: int64
          type: integer
      required:
        - before
        - after
        - changed
        - not_offered
        - not_known
      type: object
    FeedRelease:
      additionalProperties: false
      properties:
        imported:
          type: boolean
        newest_at:
          format: date-time
          type:
            - string
            - "null"
        records:
          format: int64
          type: integer
        release:
          type: string
      required:
        - release
        - imported
        - records
        - newest_at
      type: object
    FeedSettings:
      additionalProperties: false
      properties:
        busy:
          description: An import runs or is about to.
          type: boolean
        feeds:
          description: Those that the fleet needs, and then KEV, the catalogue of exploited CVEs.
          items:
            $ref: "#/components/schemas/Feed"
          type:
            - array
            - "null"
        public_addresses:
          description: Those that getting advisories would allow, and that are not allowed now.
          items:
            type: string
          type:
            - array
            - "null"
        use:
          description: On trial, the feeds are fetched and count for nothing.
          enum:
            - "off"
            - trial
            - "on"
          type: string
      required:
        - use
        - busy
        - public_addresses
        - feeds
      type: object
    FeedUse:
      additionalProperties: false
      properties:
        use:
          enum:
            - "off"
            - trial
            - "on"
          type: string
      required:
        - use
      type: object
    Finding:
      additionalProperties: false
      properties:
        advisories:
          items:
            type: string
          type:
            - array
            - "null"
        candidate:
          type: string
        cves:
          items:
            type: string
          type:
            - array
            - "null"
        due:
          description: Null for a phased update.
          format: date-time
          type:
            - string
            - "null"
        excluded:
          description: Rollouts were set to leave the package alone. Its deadline still ran.
          type: boolean
        exemption_id:
          format: int64
          type:
            - integer
            - "null"
        exploited:
          description: Some of its CVEs are known to be.
          type: boolean
        first_seen:
          format: date-time
          type: string
        fix:
          $ref: "#/components/schemas/FindingFix"
          description: Null if it is not fixed, or was fixed outside Saltern.
        fixed_at:
          description: When a scan first found it gone, which may be after the day asked about.
          format: date-time
          type:
            - string
            - "null"
        installed:
          type: string
        kind:
          description: fix is one that the vendor has published and no pending update brings. Its state is not_offered or needs_restart, and first_seen is when its clock started.
          enum:
            - update
            - reboot
            - restart
            - half_configured
            - fix
          type: string
        master:
          type: string
        minion_id:
          type: string
        package:
          description: Empty, like the fields down to cves, unless kind is update or fix.
          type: string
        security:
          description: yes, no or unknown.
          type: string
        severity:
          type: string
        source:
          type: string
        state:
          description: Such as kept_back, held or phased.
          type: string
        status:
          enum:
            - open
            - overdue
            - exempt
            - phased
            - fixed
            - fixed_late
            - fixed_exempt
            - withdrawn
          type: string
      required:
        - master
        - minion_id
        - kind
        - status
        - package
        - source
        - security
        - severity
        - state
        - installed
        - candidate
        - advisories
        - cves
        - exploited
        - excluded
        - exemption_id
        - first_seen
        - due
        - fixed_at
        - fix
      type: object
    FindingFix:
      additionalProperties: false
      properties:
        approved_by:
          description: Null if the rollout needed no approval.
          type:
            - string
            - "null"
        change_reference:
          type: string
        confirmed_by:
          type: string
        rollout_id:
          format: int64
          type: integer
        unconfirmed:
          description: The rollout set out to fix it, but never heard how that ended.
          type: boolean
      required:
        - rollout_id
        - change_reference
        - confirmed_by
        - approved_by
        - unconfirmed
      type: object
    Freeze:
      additionalProperties: false
      properties:
        deleted_group_ids:
          description: Groups that were deleted. It still binds their last members.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        everyone:
          type: boolean
        from:
          format: date-time
          type: string
        group_ids:
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        id:
          format: int64
          type: integer
        reason:
          type: string
        until:
          format: date-time
          type: string
        zone:
          description: The zone that it was entered in, if one was given.
          type:
            - string
            - "null"
      required:
        - id
        - reason
        - from
        - until
        - zone
        - everyone
        - group_ids
        - deleted_group_ids
      type: object
    FreezeDraft:
      additionalProperties: false
      properties:
        everyone:
          type: boolean
        from:
          description: An RFC 3339 time, or one such as 2027-12-20T18:00 on the clocks of zone.
          type: string
        group_ids:
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        reason:
          type: string
        until:
          type: string
        zone:
          type: string
      required:
        - reason
        - from
        - until
      type: object
    FreezeList:
      additionalProperties: false
      properties:
        freezes:
          items:
            $ref: "#/components/schemas/Freeze"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - freezes
      type: object
    GoBack:
      additionalProperties: false
      properties:
        from:
          description: The rollout whose changes it undoes.
          format: int64
          type: integer
        packages:
          description: Only these, and whatever else of that rollout they need.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - from
      type: object
    GoingBack:
      additionalProperties: false
      properties:
        minion_ids:
          description: "Default: every minion that the rollout changed."
          items:
            type: string
          type:
            - array
            - "null"
        packages:
          description: "Default: all that it changed. Whatever else of the rollout these need goes back with them."
          items:
            type: string
          type:
            - array
            - "null"
      type: object
    Group:
      additionalProperties: false
      properties:
        id:
          format: int64
          type: integer
        kind:
          enum:
            - search
            - list
          type: string
        member_count:
          description: The members themselves are at /api/minions?q=group:NAME.
          format: int64
          type: integer
        minion_ids:
          description: The ids of a list.
          items:
            type: string
          type:
            - array
            - "null"
        missing_grains:
          description: The minions that have stopped reporting a grain of the search, and are judged by its last value.
          items:
            type: string
          type:
            - array
            - "null"
        name:
          type: string
        search:
          type:
            - string
            - "null"
        unknown_ids:
          description: Listed ids that no master knows. They join when their keys appear.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - id
        - name
        - kind
        - search
        - minion_ids
        - unknown_ids
        - missing_grains
        - member_count
      type: object
    GroupDraft:
      additionalProperties: false
      properties:
        list:
          description: Ids as pasted text.
          type: string
        minion_ids:
          description: Exact ids.
          items:
            type: string
          type:
            - array
            - "null"
        name:
          type: string
        search:
          type: string
      required:
        - name
      type: object
    GroupList:
      additionalProperties: false
      properties:
        groups:
          items:
            $ref: "#/components/schemas/Group"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - groups
      type: object
    Guard:
      additionalProperties: false
      properties:
        guard:
          type: string
        message:
          type: string
        minions:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - guard
        - message
        - minions
      type: object
    HeldPackage:
      additionalProperties: false
      properties:
        by:
          type:
            - string
            - "null"
        master:
          type: string
        minion:
          type: string
        package:
          type: string
        reason:
          type:
            - string
            - "null"
        release_id:
          description: The rollout that was planned at its end.
          format: int64
          type: integer
        rollout_id:
          description: Absent for a hold that was made outside Saltern.
          format: int64
          type: integer
        since:
          format: date-time
          type:
            - string
            - "null"
        until:
          format: date-time
          type:
            - string
            - "null"
        withholds_fix:
          description: An update waits that is, or may be, a security one.
          type: boolean
      required:
        - minion
        - master
        - package
        - withholds_fix
        - reason
        - by
        - since
        - until
      type: object
    Hold:
      additionalProperties: false
      properties:
        packages:
          items:
            type: string
          type:
            - array
            - "null"
        reason:
          type: string
        until:
          description: When their release is planned and confirmed, in the name of whoever confirmed the hold.
          format: date-time
          type: string
      required:
        - packages
        - reason
      type: object
    HoldList:
      additionalProperties: false
      properties:
        holds:
          items:
            $ref: "#/components/schemas/HeldPackage"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - holds
      type: object
    InstalledPackage:
      additionalProperties: false
      properties:
        arch:
          type: string
        name:
          type: string
        source:
          type: string
        version:
          type: string
      required:
        - name
        - arch
        - version
        - source
      type: object
    InstalledVersion:
      additionalProperties: false
      properties:
        minions:
          format: int64
          type: integer
        scheme:
          enum:
            - deb
            - rpm
          type: string
        version:
          type: string
      required:
        - version
        - scheme
        - minions
      type: object
    Job:
      additionalProperties: false
      properties:
        dry_run:
          type: boolean
        function:
          description: A runner's or wheel's starts with its client, as in Salt.
          type: string
        jid:
          type: string
        master:
          type: string
        origin:
          enum:
            - run
            - salt
            - routine
          type: string
        outcome:
          enum:
            - running
            - failed
            - unknown
            - succeeded
            - untracked
          type: string
        start_time:
          description: UTC, as Salt writes it.
          type:
            - string
            - "null"
        started_at:
          format: date-time
          type: string
        status:
          description: "Complete does not mean succeeded: see outcome."
          enum:
            - running
            - complete
          type: string
        target:
          type: string
        target_type:
          type:
            - string
            - "null"
        user:
          type:
            - string
            - "null"
      required:
        - jid
        - master
        - function
        - target
        - target_type
        - user
        - start_time
        - started_at
        - status
        - outcome
        - origin
        - dry_run
      type: object
    JobActivity:
      additionalProperties: false
      properties:
        active_known:
          description: The last catch-up poll of every master succeeded.
          type: boolean
        buckets:
          items:
            $ref: "#/components/schemas/JobHour"
          type:
            - array
            - "null"
        hours:
          format: int64
          type: integer
        last_polled_at:
          format: date-time
          type:
            - string
            - "null"
        running:
          format: int64
          type: integer
        total:
          format: int64
          type: integer
      required:
        - hours
        - buckets
        - total
        - running
        - last_polled_at
        - active_known
      type: object
    JobCall:
      additionalProperties: false
      properties:
        master:
          type: string
        text:
          description: For the text of POST /api/run. Secrets in it are redacted.
          type: string
      required:
        - master
        - text
      type: object
    JobCounts:
      additionalProperties: false
      properties:
        by_outcome:
          additionalProperties:
            format: int64
            type: integer
          description: One that is absent is 0.
          type: object
        total:
          format: int64
          type: integer
      required:
        - total
        - by_outcome
      type: object
    JobDetail:
      additionalProperties: false
      properties:
        arguments:
          items: {}
          type:
            - array
            - "null"
        dry_run:
          type: boolean
        function:
          description: A runner's or wheel's starts with its client, as in Salt.
          type: string
        jid:
          type: string
        kwargs:
          additionalProperties: {}
          type: object
        master:
          type: string
        minions:
          items:
            type: string
          type:
            - array
            - "null"
        missing:
          description: The minions that have not returned.
          items:
            $ref: "#/components/schemas/JobUnreturned"
          type:
            - array
            - "null"
        origin:
          enum:
            - run
            - salt
            - routine
          type: string
        outcome:
          enum:
            - running
            - failed
            - unknown
            - succeeded
            - untracked
          type: string
        results:
          description: Failures first. A minion that has not returned has none.
          items:
            $ref: "#/components/schemas/JobResult"
          type:
            - array
            - "null"
        start_time:
          description: UTC, as Salt writes it.
          type:
            - string
            - "null"
        started_at:
          format: date-time
          type: string
        status:
          description: "Complete does not mean succeeded: see outcome."
          enum:
            - running
            - complete
          type: string
        target:
          type: string
        target_type:
          type:
            - string
            - "null"
        unreadable:
          description: Why Saltern's last lookup of the master's record failed.
          type:
            - string
            - "null"
        user:
          type:
            - string
            - "null"
        withheld:
          description: Why arguments and kwargs are left empty.
          type:
            - string
            - "null"
      required:
        - arguments
        - kwargs
        - withheld
        - unreadable
        - minions
        - results
        - missing
        - jid
        - master
        - function
        - target
        - target_type
        - user
        - start_time
        - started_at
        - status
        - outcome
        - origin
        - dry_run
      type: object
    JobHour:
      additionalProperties: false
      properties:
        count:
          format: int64
          type: integer
        hour_start:
          format: date-time
          type: string
      required:
        - hour_start
        - count
      type: object
    JobList:
      additionalProperties: false
      properties:
        active_known:
          description: The last catch-up poll of every master succeeded.
          type: boolean
        jobs:
          items:
            $ref: "#/components/schemas/Job"
          type:
            - array
            - "null"
        last_polled_at:
          format: date-time
          type:
            - string
            - "null"
        total:
          description: The number returned.
          format: int64
          type: integer
      required:
        - total
        - jobs
        - last_polled_at
        - active_known
      type: object
    JobResult:
      additionalProperties: false
      properties:
        confirmed:
          description: The return is in the master's record, and not only in an event.
          type: boolean
        message:
          type:
            - string
            - "null"
        minion:
          type: string
        outcome:
          enum:
            - running
            - failed
            - unknown
            - succeeded
          type: string
        retcode:
          format: int64
          type:
            - integer
            - "null"
        return_value: {}
        success:
          description: False for any failure, even one that Salt called a success.
          type:
            - boolean
            - "null"
        withheld:
          description: Why return_value is missing or incomplete.
          type:
            - string
            - "null"
      required:
        - success
        - retcode
        - return_value
        - withheld
        - confirmed
        - minion
        - outcome
        - message
      type: object
    JobRetention:
      additionalProperties: false
      properties:
        days:
          description: For a job, with each minion's status and state counts.
          format: int64
          type: integer
        output_days:
          description: For what the minions returned.
          format: int64
          type: integer
      required:
        - days
        - output_days
      type: object
    JobUnreturned:
      additionalProperties: false
      properties:
        message:
          type:
            - string
            - "null"
        minion:
          type: string
        outcome:
          enum:
            - running
            - failed
            - unknown
            - succeeded
          type: string
      required:
        - minion
        - outcome
        - message
      type: object
    Key:
      additionalProperties: false
      properties:
        also_in:
          description: The other buckets that hold a key for this id.
          items:
            type: string
          type:
            - array
            - "null"
        endangers:
          description: The fingerprint of an accepted key that Salt 3008 would remove along with this one.
          type:
            - string
            - "null"
        expected_fingerprint:
          description: Set if an onboarding list gives the id another fingerprint than this key's.
          type:
            - string
            - "null"
        fingerprint:
          type: string
        first_seen_at:
          format: date-time
          type: string
        id:
          type: string
        master:
          type: string
        previous_fingerprint:
          description: Set if the id had another key before this one.
          type:
            - string
            - "null"
        status:
          enum:
            - accepted
            - pending
            - rejected
            - denied
          type: string
      required:
        - id
        - master
        - status
        - fingerprint
        - first_seen_at
        - previous_fingerprint
        - also_in
        - endangers
        - expected_fingerprint
      type: object
    KeyBulkAction:
      additionalProperties: false
      properties:
        action:
          enum:
            - accept
            - reject
            - delete
          type: string
        confirm_count:
          description: To delete, this must be the number of keys.
          format: int64
          type: integer
        keys:
          items:
            $ref: "#/components/schemas/KeyChoice"
          type:
            - array
            - "null"
      required:
        - action
        - keys
      type: object
    KeyChoice:
      additionalProperties: false
      properties:
        bucket:
          enum:
            - accepted
            - pending
            - rejected
            - denied
          type: string
        fingerprint:
          type: string
        id:
          type: string
        master:
          type: string
        replaces:
          description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
          type: string
      required:
        - id
      type: object
    KeyList:
      additionalProperties: false
      properties:
        keys:
          items:
            $ref: "#/components/schemas/Key"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - keys
      type: object
    KeyReplacementBody:
      additionalProperties: false
      properties:
        fingerprint:
          description: The denied key, to accept.
          minLength: 1
          type: string
        replaces:
          description: The accepted key, to overwrite.
          minLength: 1
          type: string
      required:
        - fingerprint
        - replaces
      type: object
    KeyResult:
      additionalProperties: false
      properties:
        bucket:
          description: Where the key was.
          type:
            - string
            - "null"
        code:
          type:
            - string
            - "null"
        detail:
          type:
            - string
            - "null"
        fingerprint:
          type:
            - string
            - "null"
        id:
          type: string
        master:
          type:
            - string
            - "null"
        outcome:
          enum:
            - succeeded
            - refused
            - failed
            - unknown
          type: string
      required:
        - id
        - master
        - bucket
        - fingerprint
        - outcome
        - code
        - detail
      type: object
    KeyResults:
      additionalProperties: false
      properties:
        results:
          items:
            $ref: "#/components/schemas/KeyResult"
          type:
            - array
            - "null"
        succeeded:
          format: int64
          type: integer
        total:
          format: int64
          type: integer
      required:
        - total
        - succeeded
        - results
      type: object
    LastGood:
      additionalProperties: false
      properties:
        boot_full:
          description: /boot has no room for another kernel.
          type:
            - boolean
            - "null"
        half_configured:
          items:
            type: string
          type:
            - array
            - "null"
        held:
          items:
            type: string
          type:
            - array
            - "null"
        held_count:
          format: int64
          type:
            - integer
            - "null"
        holds:
          description: The packages that the package manager keeps as they are, whether or not they have updates.
          items:
            type: string
          type:
            - array
            - "null"
        interrupted:
          description: The package database needs repair, even if nothing is half-configured.
          type: boolean
        kept_back:
          items:
            type: string
          type:
            - array
            - "null"
        kept_back_count:
          format: int64
          type:
            - integer
            - "null"
        last_upgrade_at:
          format: date-time
          type:
            - string
            - "null"
        lists_updated_at:
          format: date-time
          type:
            - string
            - "null"
        needs_attention:
          type:
            - boolean
            - "null"
        old_kernels:
          description: The releases that may be removed.
          items:
            type: string
          type:
            - array
            - "null"
        oldest_pending_at:
          format: date-time
          type:
            - string
            - "null"
        patching_needed:
          type:
            - boolean
            - "null"
        pending_count:
          format: int64
          type:
            - integer
            - "null"
        pending_upgrades:
          additionalProperties:
            type: string
          description: Package to new version.
          type: object
        reboot_only_services:
          description: Those of stale_services that cannot be restarted, or are on the never-restart list.
          items:
            type: string
          type:
            - array
            - "null"
        reboot_reasons:
          items:
            type: string
          type:
            - array
            - "null"
        reboot_required:
          type:
            - boolean
            - "null"
        repositories:
          items:
            type: string
          type:
            - array
            - "null"
        restart_required:
          description: Some service runs old code, or was left stopped by a run. Null if the host cannot tell.
          type:
            - boolean
            - "null"
        scanned_at:
          format: date-time
          type: string
        security_count:
          description: Null if it is not known, and in place of 0 if fixes are withheld or would go unseen.
          format: int64
          type:
            - integer
            - "null"
        sources:
          description: The enabled repositories as the package manager is set up, with their health.
          items:
            $ref: "#/components/schemas/MinionRepository"
          type:
            - array
            - "null"
        stale_lists:
          description: The package lists are too old to prove that nothing is pending.
          type:
            - boolean
            - "null"
        stale_services:
          description: Null if the host cannot tell.
          items:
            type: string
          type:
            - array
            - "null"
        stopped_services:
          description: Those of stale_services that a run has left down.
          items:
            type: string
          type:
            - array
            - "null"
        updates:
          items:
            $ref: "#/components/schemas/Update"
          type:
            - array
            - "null"
        withheld_count:
          description: The held updates that are, or may be, security ones.
          format: int64
          type:
            - integer
            - "null"
      required:
        - scanned_at
        - pending_upgrades
        - kept_back
        - held
        - half_configured
        - reboot_reasons
        - stale_services
        - reboot_only_services
        - stopped_services
        - interrupted
        - holds
        - old_kernels
        - repositories
        - sources
        - updates
        - pending_count
        - security_count
        - reboot_required
        - patching_needed
        - needs_attention
        - kept_back_count
        - held_count
        - withheld_count
        - oldest_pending_at
        - last_upgrade_at
        - lists_updated_at
        - stale_lists
        - restart_required
        - boot_full
      type: object
    MasterHealth:
      additionalProperties: false
      properties:
        events_connected_since:
          format: date-time
          type:
            - string
            - "null"
        events_error:
          type:
            - string
            - "null"
        name:
          type: string
        pollers:
          items:
            $ref: "#/components/schemas/PollerRun"
          type:
            - array
            - "null"
      required:
        - name
        - events_connected_since
        - events_error
        - pollers
      type: object
    Minion:
      additionalProperties: false
      properties:
        id:
          type: string
        ip:
          type:
            - string
            - "null"
        is_stale:
          type: boolean
        last_refreshed_at:
          format: date-time
          type:
            - string
            - "null"
        last_seen_at:
          format: date-time
          type:
            - string
            - "null"
        master:
          type: string
        os:
          type:
            - string
            - "null"
        os_family:
          type:
            - string
            - "null"
        osrelease:
          type:
            - string
            - "null"
        saltversion:
          type:
            - string
            - "null"
        status:
          enum:
            - online
            - offline
            - pending
            - rejected
            - denied
          type: string
        vulnerabilities:
          $ref: "#/components/schemas/VulnerabilityCounts"
          description: Null unless they are all known.
      required:
        - id
        - master
        - ip
        - status
        - os
        - os_family
        - osrelease
        - saltversion
        - last_seen_at
        - last_refreshed_at
        - is_stale
        - vulnerabilities
      type: object
    MinionCompliance:
      additionalProperties: false
      properties:
        status:
          $ref: "#/components/schemas/ComplianceHost"
          description: Null while its key is not accepted.
        timeline:
          description: The last 90 days, oldest first.
          items:
            $ref: "#/components/schemas/ComplianceStretch"
          type:
            - array
            - "null"
      required:
        - status
        - timeline
      type: object
    MinionCounts:
      additionalProperties: false
      properties:
        by_need:
          additionalProperties:
            format: int64
            type: integer
          description: By the values of the need filter. One that is absent is 0, and a minion can have several.
          type: object
        by_status:
          additionalProperties:
            format: int64
            type: integer
          description: By the values of the status filter. One that is absent is 0.
          type: object
        total:
          format: int64
          type: integer
      required:
        - total
        - by_status
        - by_need
      type: object
    MinionDetail:
      additionalProperties: false
      properties:
        addresses:
          description: All that it can be reached at, with ip first.
          items:
            type: string
          type:
            - array
            - "null"
        fqdn:
          type:
            - string
            - "null"
        grains: {}
        id:
          type: string
        ip:
          type:
            - string
            - "null"
        is_stale:
          type: boolean
        last_refreshed_at:
          format: date-time
          type:
            - string
            - "null"
        last_seen_at:
          format: date-time
          type:
            - string
            - "null"
        master:
          type: string
        os:
          type:
            - string
            - "null"
        os_family:
          type:
            - string
            - "null"
        osrelease:
          type:
            - string
            - "null"
        saltversion:
          type:
            - string
            - "null"
        status:
          enum:
            - online
            - offline
            - pending
            - rejected
            - denied
          type: string
        vulnerabilities:
          $ref: "#/components/schemas/VulnerabilityCounts"
          description: Null unless they are all known.
      required:
        - fqdn
        - addresses
        - grains
        - id
        - master
        - ip
        - status
        - os
        - os_family
        - osrelease
        - saltversion
        - last_seen_at
        - last_refreshed_at
        - is_stale
        - vulnerabilities
      type: object
    MinionInventory:
      additionalProperties: false
      properties:
        clean:
          description: True only on positive evidence that the minion lacks nothing.
          type: boolean
        error:
          description: Why the packages could not be read since.
          type:
            - string
            - "null"
        failure_kind:
          description: Why the scan failed, such as not_returned. It is setting_up while the minion is being set up, and setup_failed if that failed.
          type:
            - string
            - "null"
        failure_text:
          type:
            - string
            - "null"
        id:
          type: string
        master:
          type: string
        needs_setup:
          type: boolean
        packages:
          items:
            $ref: "#/components/schemas/InstalledPackage"
          type:
            - array
            - "null"
        read_at:
          format: date-time
          type:
            - string
            - "null"
        reasons:
          description: Why it is not clean, the most telling first.
          items:
            $ref: "#/components/schemas/Cause"
          type:
            - array
            - "null"
        scan:
          enum:
            - ok
            - stale
            - failed
            - unsupported
            - unknown
          type: string
        scanned_at:
          format: date-time
          type:
            - string
            - "null"
      required:
        - read_at
        - error
        - packages
        - id
        - master
        - scan
        - scanned_at
        - failure_kind
        - failure_text
        - needs_setup
        - clean
        - reasons
      type: object
    MinionList:
      additionalProperties: false
      properties:
        is_stale:
          type: boolean
        last_refreshed_at:
          format: date-time
          type:
            - string
            - "null"
        minions:
          items:
            $ref: "#/components/schemas/Minion"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - minions
        - last_refreshed_at
        - is_stale
      type: object
    MinionRepository:
      additionalProperties: false
      properties:
        id:
          description: What without_repositories of a rollout takes, and the filter repository of /api/patches.
          type: string
        key_expires_at:
          description: Null if the key that signs it does not expire, or is not known.
          format: date-time
          type:
            - string
            - "null"
        name:
          type: string
        problem:
          description: Why its last refresh failed.
          type:
            - string
            - "null"
        url:
          description: Credentials are masked.
          type: string
        vendor:
          description: It carries the vendor's own fixes, so no plan goes without it.
          type: boolean
      required:
        - problem
        - id
        - name
        - url
        - vendor
        - key_expires_at
      type: object
    MinionVulnerabilities:
      additionalProperties: false
      properties:
        known:
          description: False if it may have more than are listed.
          type: boolean
        knows_exploited:
          description: False without a current list of exploited CVEs.
          type: boolean
        reason:
          enum:
            - no_feed
            - not_imported
            - old_feed
            - uncovered_release
            - no_inventory
            - no_sources
            - half_configured
            - unknown_kernel
            - foreign_kernel
          type: string
        total:
          format: int64
          type: integer
        vulnerabilities:
          items:
            $ref: "#/components/schemas/MinionVulnerability"
          type:
            - array
            - "null"
      required:
        - known
        - knows_exploited
        - total
        - vulnerabilities
      type: object
    MinionVulnerability:
      additionalProperties: false
      properties:
        advisories:
          description: The ids of the vendor's records.
          items:
            type: string
          type:
            - array
            - "null"
        exploited:
          type: boolean
        fixed:
          description: As the vendor gives it, which on Debian and Ubuntu is the source package's version. Null if there is no fix.
          type:
            - string
            - "null"
        id:
          description: The CVE where there is one, and otherwise the advisory.
          type: string
        installed:
          type: string
        package:
          type: string
        severity:
          description: low, moderate, important or critical. Null if the vendor gives none.
          type:
            - string
            - "null"
        state:
          enum:
            - fix_available
            - not_offered
            - needs_restart
            - no_fix
          type: string
      required:
        - id
        - advisories
        - package
        - installed
        - fixed
        - severity
        - exploited
        - state
      type: object
    Mirror:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        extended_support:
          description: It does so past the release's end of life.
          type: boolean
        group:
          type: string
        id:
          format: int64
          type: integer
        minions:
          description: The members that have the repository.
          format: int64
          type: integer
        reason:
          type: string
        repository:
          description: As a minion's patch status names it under repositories.
          type: string
      required:
        - id
        - minions
        - created_by
        - created_at
        - group
        - repository
        - reason
      type: object
    MirrorID:
      additionalProperties: false
      properties:
        id:
          format: int64
          type: integer
      required:
        - id
      type: object
    MirrorList:
      additionalProperties: false
      properties:
        mirrors:
          items:
            $ref: "#/components/schemas/Mirror"
          type:
            - array
            - "null"
      required:
        - mirrors
      type: object
    MissedReport:
      additionalProperties: false
      properties:
        day:
          type: string
        reason:
          type: string
        recipients:
          description: The present recipients that lack it.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - day
        - recipients
        - reason
      type: object
    NewAccount:
      additionalProperties: false
      properties:
        display_name:
          type: string
        password:
          description: Without it, one is generated and returned.
          type: string
        roles:
          items:
            type: string
          maxItems: 1000
          type:
            - array
            - "null"
        username:
          maxLength: 128
          type: string
      required:
        - username
      type: object
    NewMirror:
      additionalProperties: false
      properties:
        extended_support:
          description: It does so past the release's end of life.
          type: boolean
        group:
          type: string
        reason:
          type: string
        repository:
          description: As a minion's patch status names it under repositories.
          type: string
      required:
        - group
        - repository
        - reason
      type: object
    NewPromotion:
      additionalProperties: false
      properties:
        minion_ids:
          items:
            type: string
          type:
            - array
            - "null"
        name:
          description: What the list of rollouts calls it.
          type: string
        search:
          description: "In place of minion_ids: every accepted minion that matches, such as group:prod."
          type: string
      type: object
    NewRole:
      additionalProperties: false
      properties:
        description:
          type: string
        name:
          maxLength: 64
          type: string
        permissions:
          description: Each is verb:resource:glob, such as view:minion:web-*.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - name
        - permissions
      type: object
    NewRollout:
      additionalProperties: false
      properties:
        advisories:
          description: Ids such as DSA-5764-1 or ALSA-2024:4312.
          items:
            type: string
          type:
            - array
            - "null"
        cves:
          description: Only the packages that fix these, or any of the advisories.
          items:
            type: string
          type:
            - array
            - "null"
        full_upgrade:
          type: boolean
        go_back:
          $ref: "#/components/schemas/GoBack"
          description: Present if it installs the versions that another rollout replaced.
          readOnly: true
        hold:
          $ref: "#/components/schemas/Hold"
          description: Holds packages at their installed versions.
        min_age_days:
          description: Leaves out versions that no scan had shown this many days before.
          format: int64
          type: integer
        min_severity:
          description: "Only the packages that fix something of at least this severity: low, moderate, important or critical."
          type: string
        minion_ids:
          items:
            type: string
          type:
            - array
            - "null"
        name:
          description: What the list of rollouts calls it.
          type: string
        packages:
          items:
            type: string
          type:
            - array
            - "null"
        preset_id:
          description: "In place of a scope: a preset, whose scope and options it takes, and its name unless it is given one."
          format: int64
          type: integer
        promotion:
          $ref: "#/components/schemas/Promotion"
          description: Present if it installs only what succeeded in another rollout.
          readOnly: true
        reboot_only:
          type: boolean
        release:
          description: Lifts the holds on these packages.
          items:
            type: string
          type:
            - array
            - "null"
        remove_kernels:
          description: Removes old kernels, but never the running or the newest one.
          type: boolean
        repair:
          description: Finishes what an interrupted package transaction left.
          type: boolean
        restart_only:
          description: Installs nothing, and restarts the services that run old code.
          type: boolean
        search:
          description: "In place of minion_ids: every accepted minion that matches, such as group:prod or package:openssl. Unsupported ones are listed, and left out."
          type: string
        security_only:
          type: boolean
        without_repositories:
          description: The ids of third parties' repositories that need not answer. A minion that can reach one still uses it.
          items:
            type: string
          type:
            - array
            - "null"
      type: object
    NewSavedCommand:
      additionalProperties: false
      properties:
        args:
          items:
            type: string
          type:
            - array
            - "null"
        client:
          enum:
            - local
            - runner
            - wheel
          type: string
        format:
          description: The format of text, if it is not to be detected.
          type: string
        fun:
          type: string
        kwargs:
          additionalProperties: {}
          type: object
        name:
          type: string
        shared:
          type: boolean
        target:
          description: For the type list, ids separated by commas. It also serves a text that names no target.
          type: string
        target_type:
          description: glob by default.
          type: string
        text:
          description: Calls in any format, in place of fun, args, kwargs and client.
          type: string
      required:
        - name
      type: object
    NewToken:
      additionalProperties: false
      properties:
        expires_in_days:
          format: int64
          maximum: 366
          minimum: 1
          type: integer
        name:
          type: string
        permissions:
          description: verb:resource:glob. Without it, the token holds whatever the caller does.
          items:
            type: string
          minItems: 1
          type:
            - array
            - "null"
      required:
        - name
        - expires_in_days
      type: object
    Omission:
      additionalProperties: false
      properties:
        package:
          type: string
        why:
          enum:
            - kept_back
            - held
            - excluded
            - unclassified
            - newer
            - not_offered
            - unplanned
            - needs_restart
            - no_fix
            - unrated
            - untested
            - newer_untested
            - too_new
            - gone
            - needs_gone
            - old_gone
            - needs_old_gone
            - running_kernel
            - changed
            - blocked
            - never_restart
            - needs_reboot
            - stale
            - stopped
            - unrepaired
            - not_installed
            - already
            - other_rule
          type: string
      required:
        - package
        - why
      type: object
    Onboarding:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        id:
          format: int64
          type: integer
        master:
          type: string
        name:
          type: string
        notes:
          description: How the file was read, and in a review what may make a verdict wrong.
          items:
            type: string
          type:
            - array
            - "null"
        size:
          description: How many hosts the list names.
          format: int64
          type: integer
      required:
        - id
        - master
        - name
        - created_by
        - created_at
        - size
        - notes
      type: object
    OnboardingAcceptanceBody:
      additionalProperties: false
      properties:
        token:
          description: The token of the verified or the all offer.
          type: string
      required:
        - token
      type: object
    OnboardingHost:
      additionalProperties: false
      properties:
        detail:
          type:
            - string
            - "null"
        expected_fingerprint:
          type:
            - string
            - "null"
        id:
          type: string
        key:
          $ref: "#/components/schemas/Key"
        line:
          description: 0 for an unexpected key.
          format: int64
          type: integer
        outcome:
          description: How the last try to accept it from this list ended.
          type:
            - string
            - "null"
        resembles:
          description: An id that differs only in case or domain.
          type:
            - string
            - "null"
        stage:
          description: "Once accepted: waiting, answered, needs_setup, setting_up, scanned or scan_failed."
          type:
            - string
            - "null"
        stage_detail:
          type:
            - string
            - "null"
        verdict:
          enum:
            - wrong_fingerprint
            - blocked
            - unexpected
            - unverified
            - match
            - not_seen
            - accepted
          type: string
      required:
        - id
        - line
        - verdict
        - expected_fingerprint
        - resembles
        - outcome
        - detail
        - stage
        - stage_detail
      type: object
    OnboardingList:
      additionalProperties: false
      properties:
        onboardings:
          items:
            $ref: "#/components/schemas/Onboarding"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - onboardings
      type: object
    OnboardingOffer:
      additionalProperties: false
      properties:
        count:
          format: int64
          type: integer
        token:
          type:
            - string
            - "null"
      required:
        - count
        - token
      type: object
    OnboardingReview:
      additionalProperties: false
      properties:
        all:
          $ref: "#/components/schemas/OnboardingOffer"
          description: The verified keys and those that match by id alone.
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        hosts:
          items:
            $ref: "#/components/schemas/OnboardingHost"
          type:
            - array
            - "null"
        id:
          format: int64
          type: integer
        master:
          type: string
        name:
          type: string
        notes:
          description: How the file was read, and in a review what may make a verdict wrong.
          items:
            type: string
          type:
            - array
            - "null"
        size:
          description: How many hosts the list names.
          format: int64
          type: integer
        stages:
          additionalProperties:
            format: int64
            type: integer
          type: object
        total:
          description: How many hosts pass the filters.
          format: int64
          type: integer
        verdicts:
          additionalProperties:
            format: int64
            type: integer
          type: object
        verified:
          $ref: "#/components/schemas/OnboardingOffer"
          description: The keys whose id and fingerprint match.
      required:
        - verdicts
        - stages
        - verified
        - all
        - total
        - hosts
        - id
        - master
        - name
        - created_by
        - created_at
        - size
        - notes
      type: object
    OnboardingSetup:
      additionalProperties: false
      properties:
        minions:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - minions
      type: object
    Options:
      additionalProperties: false
      properties:
        canaries:
          description: The ids of the minions that go first. One that is not in the plan is passed over.
          items:
            type: string
          type:
            - array
            - "null"
        canary:
          description: "How many minions go first, alone. Default: the chosen canaries, or without any, 1 for more than eight minions, else 0."
          format: int64
          type: integer
        drain_hook:
          description: The state patch.hooks.NAME to run first.
          type: string
        failure_budget:
          description: "How many may fail before the rollout pauses. Default: 5 percent of the minions."
          format: int64
          type: integer
        group_order:
          description: Groups' ids. None starts before the earlier ones have ended. A minion in several goes with the last, and one in none after them all.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        health_hook:
          description: The state that must pass after the updates and any reboot.
          type: string
        keep_versions:
          description: Keep the replaced packages on each minion for 30 days, to go back to.
          type: boolean
        max_in_flight:
          description: "The most minions worked on at once. Default: 50."
          format: int64
          minimum: 1
          type: integer
        override_reason:
          description: Why windows and freezes are ignored. It needs override:patch.
          type: string
        reboot:
          enum:
            - never
            - if_needed
            - always
          type: string
        reboot_timeout_minutes:
          description: "Default: 15."
          format: int64
          minimum: 1
          type: integer
        restart_services:
          description: Afterwards, restart those of the plan's services that run old code, unless the minion is rebooted.
          type: boolean
        soak_minutes:
          description: The wait after the canary.
          format: int64
          type: integer
        spread_grain:
          description: A grain that names a cluster; a:b reaches a nested one.
          type: string
        spread_limit:
          description: "The most minions with one value of that grain worked on at once. Default: 1."
          format: int64
          minimum: 1
          type: integer
        start_at:
          description: Nothing starts before this time. Windows and freezes still bind.
          format: date-time
          type: string
        undrain_hook:
          description: The state to run last.
          type: string
        wave_percent:
          description: "Default: 25 for more than eight minions, else 100."
          format: int64
          minimum: 1
          type: integer
        wave_size:
          description: Minions in a wave. Give this or wave_percent.
          format: int64
          minimum: 1
          type: integer
        window_id:
          description: A window to wait for, besides those that bind the minions.
          format: int64
          type: integer
      type: object
    OwnPassword:
      additionalProperties: false
      properties:
        password:
          maxLength: 1024
          type: string
      required:
        - password
      type: object
    PackageDetail:
      additionalProperties: false
      properties:
        candidates:
          items:
            $ref: "#/components/schemas/CandidateVersion"
          type:
            - array
            - "null"
        epoch_ignored:
          type: boolean
        fixed:
          description: Up to date with it, or without it.
          format: int64
          type: integer
        installed:
          items:
            $ref: "#/components/schemas/InstalledVersion"
          type:
            - array
            - "null"
        minions:
          items:
            $ref: "#/components/schemas/PackageHolder"
          type:
            - array
            - "null"
        name:
          type: string
        not_fixed:
          description: Last seen with an update of it open, held or phased, or with it half-configured.
          format: int64
          type: integer
        not_known:
          description: Without a scan that rules that out, with other packages half-configured, or waiting for a related package.
          format: int64
          type: integer
        related:
          items:
            $ref: "#/components/schemas/RelatedPackage"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - name
        - installed
        - candidates
        - related
        - total
        - minions
        - epoch_ignored
        - not_fixed
        - not_known
        - fixed
      type: object
    PackageHolder:
      additionalProperties: false
      properties:
        clean:
          description: True only on positive evidence that the minion lacks nothing.
          type: boolean
        failure_kind:
          description: Why the scan failed, such as not_returned. It is setting_up while the minion is being set up, and setup_failed if that failed.
          type:
            - string
            - "null"
        failure_text:
          type:
            - string
            - "null"
        fix:
          enum:
            - not_fixed
            - not_known
            - fixed
          type: string
        half_configured:
          type: boolean
        id:
          type: string
        installed:
          items:
            $ref: "#/components/schemas/InstalledPackage"
          type:
            - array
            - "null"
        master:
          type: string
        needs_setup:
          type: boolean
        reasons:
          description: Why it is not clean, the most telling first.
          items:
            $ref: "#/components/schemas/Cause"
          type:
            - array
            - "null"
        scan:
          enum:
            - ok
            - stale
            - failed
            - unsupported
            - unknown
          type: string
        scanned_at:
          format: date-time
          type:
            - string
            - "null"
        updates:
          items:
            $ref: "#/components/schemas/Update"
          type:
            - array
            - "null"
      required:
        - installed
        - updates
        - fix
        - half_configured
        - id
        - master
        - scan
        - scanned_at
        - failure_kind
        - failure_text
        - needs_setup
        - clean
        - reasons
      type: object
    PackageList:
      additionalProperties: false
      properties:
        epoch_ignored:
          description: older has no epoch, so the matching versions that have one count as newer.
          type: boolean
        packages:
          items:
            $ref: "#/components/schemas/PackageSummary"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - packages
        - epoch_ignored
      type: object
    PackageSummary:
      additionalProperties: false
      properties:
        fixed:
          description: Up to date with it, or without it.
          format: int64
          type: integer
        minions:
          format: int64
          type: integer
        name:
          type: string
        not_fixed:
          description: Last seen with an update of it open, held or phased, or with it half-configured.
          format: int64
          type: integer
        not_known:
          description: Without a scan that rules that out, with other packages half-configured, or waiting for a related package.
          format: int64
          type: integer
        pending:
          format: int64
          type: integer
        security:
          format: int64
          type: integer
        sources:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - name
        - sources
        - minions
        - pending
        - security
        - not_fixed
        - not_known
        - fixed
      type: object
    PackageTarget:
      additionalProperties: false
      properties:
        id:
          type: string
        master:
          type: string
      required:
        - master
        - id
      type: object
    PackageTargets:
      additionalProperties: false
      properties:
        minions:
          items:
            $ref: "#/components/schemas/PackageTarget"
          type:
            - array
            - "null"
        own_module:
          description: Further matches, which can only be patched in full.
          items:
            $ref: "#/components/schemas/PackageTarget"
          type:
            - array
            - "null"
        packages:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - minions
        - packages
        - own_module
      type: object
    PasswordChange:
      additionalProperties: false
      properties:
        current_password:
          maxLength: 1024
          type: string
        new_password:
          maxLength: 1024
          minLength: 8
          type: string
      required:
        - current_password
        - new_password
      type: object
    PasswordReset:
      additionalProperties: false
      properties:
        password:
          description: Without it, one is generated and returned.
          type: string
      type: object
    PatchList:
      additionalProperties: false
      properties:
        minions:
          items:
            $ref: "#/components/schemas/PatchSummary"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - minions
      type: object
    PatchSettings:
      additionalProperties: false
      properties:
        daily_refresh:
          description: True unless an admin has turned it off, or the console is read-only.
          type: boolean
      required:
        - daily_refresh
      type: object
    PatchSettingsChange:
      additionalProperties: false
      properties:
        daily_refresh:
          type: boolean
      required:
        - daily_refresh
      type: object
    PatchStatus:
      additionalProperties: false
      properties:
        boot_full:
          description: /boot has no room for another kernel.
          type:
            - boolean
            - "null"
        clean:
          description: True only on positive evidence that the minion lacks nothing.
          type: boolean
        excluded:
          description: The pending packages that exclusions keep out of rollouts.
          items:
            type: string
          type:
            - array
            - "null"
        failure_kind:
          description: Why the scan failed, such as not_returned. It is setting_up while the minion is being set up, and setup_failed if that failed.
          type:
            - string
            - "null"
        failure_text:
          type:
            - string
            - "null"
        half_configured:
          items:
            type: string
          type:
            - array
            - "null"
        held:
          items:
            type: string
          type:
            - array
            - "null"
        held_count:
          format: int64
          type:
            - integer
            - "null"
        holds:
          description: The packages that the package manager keeps as they are, whether or not they have updates.
          items:
            type: string
          type:
            - array
            - "null"
        id:
          type: string
        interrupted:
          description: The package database needs repair, even if nothing is half-configured.
          type: boolean
        kept_back:
          items:
            type: string
          type:
            - array
            - "null"
        kept_back_count:
          format: int64
          type:
            - integer
            - "null"
        last_good:
          $ref: "#/components/schemas/LastGood"
          description: Set only when scan is not ok.
        last_upgrade_at:
          format: date-time
          type:
            - string
            - "null"
        lists_updated_at:
          format: date-time
          type:
            - string
            - "null"
        master:
          type: string
        needs_attention:
          type:
            - boolean
            - "null"
        needs_setup:
          type: boolean
        old_kernels:
          description: The releases that may be removed.
          items:
            type: string
          type:
            - array
            - "null"
        oldest_pending_at:
          format: date-time
          type:
            - string
            - "null"
        own_module:
          description: A site's own status function answered.
          type: boolean
        patching_needed:
          type:
            - boolean
            - "null"
        pending_count:
          format: int64
          type:
            - integer
            - "null"
        pending_upgrades:
          additionalProperties:
            type: string
          description: Package to new version.
          type: object
        reasons:
          description: Why it is not clean, the most telling first.
          items:
            $ref: "#/components/schemas/Cause"
          type:
            - array
            - "null"
        reboot_only_services:
          description: Those of stale_services that cannot be restarted, or are on the never-restart list.
          items:
            type: string
          type:
            - array
            - "null"
        reboot_reasons:
          items:
            type: string
          type:
            - array
            - "null"
        reboot_required:
          type:
            - boolean
            - "null"
        refresh_error:
          description: Why the latest refresh of the package lists failed.
          type:
            - string
            - "null"
        refreshing:
          type: boolean
        repositories:
          items:
            type: string
          type:
            - array
            - "null"
        restart_required:
          description: Some service runs old code, or was left stopped by a run. Null if the host cannot tell.
          type:
            - boolean
            - "null"
        scan:
          enum:
            - ok
            - stale
            - failed
            - unsupported
            - unknown
          type: string
        scanned_at:
          format: date-time
          type:
            - string
            - "null"
        security_count:
          description: Null if it is not known, and in place of 0 if fixes are withheld or would go unseen.
          format: int64
          type:
            - integer
            - "null"
        sources:
          description: The enabled repositories as the package manager is set up, with their health.
          items:
            $ref: "#/components/schemas/MinionRepository"
          type:
            - array
            - "null"
        stale_lists:
          description: The package lists are too old to prove that nothing is pending.
          type:
            - boolean
            - "null"
        stale_services:
          description: Null if the host cannot tell.
          items:
            type: string
          type:
            - array
            - "null"
        stopped_services:
          description: Those of stale_services that a run has left down.
          items:
            type: string
          type:
            - array
            - "null"
        updates:
          items:
            $ref: "#/components/schemas/Update"
          type:
            - array
            - "null"
        withheld_count:
          description: The held updates that are, or may be, security ones.
          format: int64
          type:
            - integer
            - "null"
      required:
        - last_good
        - id
        - master
        - scan
        - scanned_at
        - failure_kind
        - failure_text
        - needs_setup
        - clean
        - reasons
        - pending_upgrades
        - kept_back
        - held
        - half_configured
        - reboot_reasons
        - stale_services
        - reboot_only_services
        - stopped_services
        - interrupted
        - holds
        - old_kernels
        - repositories
        - sources
        - updates
        - pending_count
        - security_count
        - reboot_required
        - patching_needed
        - needs_attention
        - kept_back_count
        - held_count
        - withheld_count
        - oldest_pending_at
        - last_upgrade_at
        - lists_updated_at
        - stale_lists
        - restart_required
        - boot_full
        - own_module
        - refreshing
        - refresh_error
        - excluded
      type: object
    PatchSummary:
      additionalProperties: false
      properties:
        boot_full:
          description: /boot has no room for another kernel.
          type:
            - boolean
            - "null"
        clean:
          description: True only on positive evidence that the minion lacks nothing.
          type: boolean
        excluded:
          description: The pending packages that exclusions keep out of rollouts.
          items:
            type: string
          type:
            - array
            - "null"
        failure_kind:
          description: Why the scan failed, such as not_returned. It is setting_up while the minion is being set up, and setup_failed if that failed.
          type:
            - string
            - "null"
        failure_text:
          type:
            - string
            - "null"
        held_count:
          format: int64
          type:
            - integer
            - "null"
        id:
          type: string
        kept_back_count:
          format: int64
          type:
            - integer
            - "null"
        last_upgrade_at:
          format: date-time
          type:
            - string
            - "null"
        lists_updated_at:
          format: date-time
          type:
            - string
            - "null"
        master:
          type: string
        needs_attention:
          type:
            - boolean
            - "null"
        needs_setup:
          type: boolean
        oldest_pending_at:
          format: date-time
          type:
            - string
            - "null"
        own_module:
          description: A site's own status function answered.
          type: boolean
        patching_needed:
          type:
            - boolean
            - "null"
        pending_count:
          format: int64
          type:
            - integer
            - "null"
        reasons:
          description: Why it is not clean, the most telling first.
          items:
            $ref: "#/components/schemas/Cause"
          type:
            - array
            - "null"
        reboot_required:
          type:
            - boolean
            - "null"
        refresh_error:
          description: Why the latest refresh of the package lists failed.
          type:
            - string
            - "null"
        refreshing:
          type: boolean
        restart_required:
          description: Some service runs old code, or was left stopped by a run. Null if the host cannot tell.
          type:
            - boolean
            - "null"
        scan:
          enum:
            - ok
            - stale
            - failed
            - unsupported
            - unknown
          type: string
        scanned_at:
          format: date-time
          type:
            - string
            - "null"
        security_count:
          description: Null if it is not known, and in place of 0 if fixes are withheld or would go unseen.
          format: int64
          type:
            - integer
            - "null"
        stale_lists:
          description: The package lists are too old to prove that nothing is pending.
          type:
            - boolean
            - "null"
        withheld_count:
          description: The held updates that are, or may be, security ones.
          format: int64
          type:
            - integer
            - "null"
      required:
        - id
        - master
        - scan
        - scanned_at
        - failure_kind
        - failure_text
        - needs_setup
        - clean
        - reasons
        - pending_count
        - security_count
        - reboot_required
        - patching_needed
        - needs_attention
        - kept_back_count
        - held_count
        - withheld_count
        - oldest_pending_at
        - last_upgrade_at
        - lists_updated_at
        - stale_lists
        - restart_required
        - boot_full
        - own_module
        - refreshing
        - refresh_error
        - excluded
      type: object
    PatchTime:
      additionalProperties: false
      properties:
        fixed:
          description: How many updates were fixed.
          format: int64
          type: integer
        median_hours:
          description: Rounded down. Null if none was fixed.
          format: int64
          type:
            - integer
            - "null"
        p90_hours:
          description: The 90th percentile, by nearest rank.
          format: int64
          type:
            - integer
            - "null"
      required:
        - fixed
        - median_hours
        - p90_hours
      type: object
    PatchTimes:
      additionalProperties: false
      properties:
        all:
          $ref: "#/components/schemas/PatchTime"
        security:
          $ref: "#/components/schemas/PatchTime"
          description: Includes updates whose security status is not known.
      required:
        - security
        - all
      type: object
    PatternCoverage:
      additionalProperties: false
      properties:
        minions:
          description: How many have any of those.
          format: int64
          type: integer
        packages:
          description: The installed ones that it matches.
          items:
            type: string
          type:
            - array
            - "null"
        suggestions:
          description: "If it matches nothing: patterns that are spelt much like it, and do."
          items:
            type: string
          type:
            - array
            - "null"
        total:
          description: How many minions it was tried on.
          format: int64
          type: integer
      required:
        - packages
        - minions
        - total
        - suggestions
      type: object
    PatternPreview:
      additionalProperties: false
      properties:
        group:
          type: string
        master:
          type: string
        minion:
          type: string
        pattern:
          type: string
      required:
        - pattern
      type: object
    Permission:
      additionalProperties: false
      properties:
        resource_glob:
          type: string
        verb:
          type: string
      required:
        - verb
        - resource_glob
      type: object
    PermissionMatches:
      additionalProperties: false
      properties:
        of:
          enum:
            - minion
            - key
          type: string
        sample:
          description: The first few ids.
          items:
            type: string
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - of
        - total
        - sample
      type: object
    PermissionPreview:
      additionalProperties: false
      properties:
        rules:
          items:
            $ref: "#/components/schemas/PermissionRule"
          type:
            - array
            - "null"
      required:
        - rules
      type: object
    PermissionRule:
      additionalProperties: false
      properties:
        matches:
          $ref: "#/components/schemas/PermissionMatches"
        permission:
          type: string
        rights:
          items:
            type: string
          type:
            - array
            - "null"
        unseen:
          description: How many of the matches these permissions give no right to view.
          format: int64
          type: integer
      required:
        - permission
        - rights
        - unseen
      type: object
    Policy:
      additionalProperties: false
      properties:
        always_approve_groups:
          description: A rollout with any member of these groups needs approval.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        approval:
          enum:
            - over_eight
            - always
            - never
          type: string
        change_reference_pattern:
          description: A regular expression that the whole change reference must match.
          type: string
      required:
        - approval
      type: object
    PollerCadence:
      additionalProperties: false
      properties:
        default_seconds:
          format: int64
          type: integer
        interval_seconds:
          format: int64
          type: integer
        max_seconds:
          format: int64
          type: integer
        min_seconds:
          format: int64
          type: integer
        name:
          type: string
      required:
        - name
        - interval_seconds
        - default_seconds
        - min_seconds
        - max_seconds
      type: object
    PollerRun:
      additionalProperties: false
      properties:
        duration_ms:
          format: int64
          type: integer
        error:
          type:
            - string
            - "null"
        last_run_at:
          format: date-time
          type:
            - string
            - "null"
        last_success_at:
          format: date-time
          type:
            - string
            - "null"
        name:
          type: string
        running_since:
          format: date-time
          type:
            - string
            - "null"
      required:
        - name
        - running_since
        - last_run_at
        - last_success_at
        - duration_ms
        - error
      type: object
    PollerSettings:
      additionalProperties: false
      properties:
        masters:
          items:
            $ref: "#/components/schemas/MasterHealth"
          type:
            - array
            - "null"
        pollers:
          items:
            $ref: "#/components/schemas/PollerCadence"
          type:
            - array
            - "null"
      required:
        - pollers
        - masters
      type: object
    Preset:
      additionalProperties: false
      properties:
        editable:
          description: Whether you may change or delete it.
          type: boolean
        id:
          format: int64
          type: integer
        name:
          type: string
        options:
          $ref: "#/components/schemas/Options"
          description: They can name no window, start time or emergency.
        owner:
          type: string
        scope:
          $ref: "#/components/schemas/Scope"
          description: "Default: every update."
      required:
        - id
        - owner
        - editable
        - name
      type: object
    PresetDraft:
      additionalProperties: false
      properties:
        name:
          type: string
        options:
          $ref: "#/components/schemas/Options"
          description: They can name no window, start time or emergency.
        scope:
          $ref: "#/components/schemas/Scope"
          description: "Default: every update."
      required:
        - name
      type: object
    PresetList:
      additionalProperties: false
      properties:
        presets:
          items:
            $ref: "#/components/schemas/Preset"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - presets
      type: object
    Promotion:
      additionalProperties: false
      properties:
        digest:
          description: Identifies the tested versions, which never change.
          type: string
        earlier:
          description: The rollouts that that one was promoted from in turn and, for a ring, those of earlier openings. The nearest is first.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        from:
          description: The rollout whose versions it installs.
          format: int64
          type: integer
        planned_at:
          description: When the latest test was planned. An update that came out since was not missed by it.
          format: date-time
          type: string
        platforms:
          description: The systems, releases and architectures on which something was tested.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - from
        - platforms
        - digest
      type: object
    Reason:
      additionalProperties: false
      properties:
        reason:
          type: string
      required:
        - reason
      type: object
    RebootRules:
      additionalProperties: false
      properties:
        never_reboot_groups:
          description: No rollout reboots a member of these groups, whatever its kind or options.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
      required:
        - never_reboot_groups
      type: object
    RecoveryCodes:
      additionalProperties: false
      properties:
        recovery_codes:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - recovery_codes
      type: object
    Recurrence:
      additionalProperties: false
      properties:
        approval:
          $ref: "#/components/schemas/StandingApproval"
          description: The latest standing approval. Absent if there has been none.
        change_reference:
          description: A standing approval needs one.
          type: string
        digest:
          description: What an approval would cover. Pass it back when approving.
          type: string
        follows_id:
          description: The recurring rollout whose versions it promotes. It then takes that one's scope.
          format: int64
          type: integer
        id:
          format: int64
          type: integer
        lead_hours:
          description: How long before each opening to plan.
          format: int64
          type: integer
        name:
          type: string
        next:
          $ref: "#/components/schemas/RecurrenceNext"
          description: Absent unless it is active.
        options:
          $ref: "#/components/schemas/Options"
          description: What its plans are confirmed with. They can name no other window, start or override.
        owner:
          description: "The user as whom it acts: the last to save or resume it."
          type: string
        results:
          description: The latest 20 openings, newest first.
          items:
            $ref: "#/components/schemas/RecurrenceResult"
          type:
            - array
            - "null"
        scope:
          $ref: "#/components/schemas/Scope"
        search:
          description: As in /api/minions?q=. It is run anew for each plan.
          type: string
        state:
          enum:
            - active
            - paused
            - stopped
          type: string
        stop_reason:
          type:
            - string
            - "null"
        wait_hours:
          description: How long after that one has passed its minions may start.
          format: int64
          type: integer
        window_id:
          format: int64
          type: integer
      required:
        - id
        - owner
        - state
        - stop_reason
        - results
        - digest
        - name
        - search
        - window_id
        - lead_hours
      type: object
    RecurrenceDraft:
      additionalProperties: false
      properties:
        change_reference:
          description: A standing approval needs one.
          type: string
        follows_id:
          description: The recurring rollout whose versions it promotes. It then takes that one's scope.
          format: int64
          type: integer
        lead_hours:
          description: How long before each opening to plan.
          format: int64
          type: integer
        name:
          type: string
        options:
          $ref: "#/components/schemas/Options"
          description: What its plans are confirmed with. They can name no other window, start or override.
        scope:
          $ref: "#/components/schemas/Scope"
        search:
          description: As in /api/minions?q=. It is run anew for each plan.
          type: string
        wait_hours:
          description: How long after that one has passed its minions may start.
          format: int64
          type: integer
        window_id:
          format: int64
          type: integer
      required:
        - name
        - search
        - window_id
        - lead_hours
      type: object
    RecurrenceList:
      additionalProperties: false
      properties:
        recurrences:
          items:
            $ref: "#/components/schemas/Recurrence"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - recurrences
      type: object
    RecurrenceNext:
      additionalProperties: false
      properties:
        freeze_ids:
          description: The freezes that overlap the opening.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        opens_at:
          format: date-time
          type: string
        plans_at:
          format: date-time
          type: string
      required:
        - plans_at
        - opens_at
        - freeze_ids
      type: object
    RecurrenceResult:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        message:
          type: string
        opens_at:
          format: date-time
          type: string
        rollout_id:
          format: int64
          type:
            - integer
            - "null"
        rollout_status:
          type:
            - string
            - "null"
      required:
        - opens_at
        - at
        - rollout_id
        - rollout_status
        - message
      type: object
    RelatedPackage:
      additionalProperties: false
      properties:
        minions:
          description: How many minions wait for an update of it.
          format: int64
          type: integer
        name:
          type: string
      required:
        - name
        - minions
      type: object
    Replanning:
      additionalProperties: false
      properties:
        without_repositories:
          description: More repositories to go without.
          items:
            type: string
          type:
            - array
            - "null"
      type: object
    ReportResult:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        message:
          type: string
        outcome:
          enum:
            - sent
            - partial
            - too_large
            - failed
            - unconfirmed
          type: string
      required:
        - at
        - outcome
        - message
      type: object
    ReportSchedule:
      additionalProperties: false
      properties:
        cadence:
          enum:
            - weekly
            - monthly
          type: string
        destination_id:
          description: The mail destination whose server and sender it uses.
          type: string
        format:
          enum:
            - html
            - xlsx
            - hosts_csv
            - findings_csv
          type: string
        group_id:
          description: 0 for everyone.
          format: int64
          type: integer
        id:
          format: int64
          type: integer
        last:
          $ref: "#/components/schemas/ReportResult"
          description: Absent until it has tried to send one.
        missed:
          description: Its regular reports that some recipient lacks.
          items:
            $ref: "#/components/schemas/MissedReport"
          type:
            - array
            - "null"
        name:
          type: string
        next_at:
          format: date-time
          type:
            - string
            - "null"
        next_day:
          description: The day that the next report is about. Null once it is stopped.
          type:
            - string
            - "null"
        owner:
          description: "The user with whose permissions it is made: the last to save it."
          type: string
        recipients:
          items:
            type: string
          type:
            - array
            - "null"
        stop_reason:
          description: Null while it is active.
          type:
            - string
            - "null"
      required:
        - id
        - owner
        - stop_reason
        - next_day
        - next_at
        - missed
        - name
        - cadence
        - format
        - recipients
        - destination_id
      type: object
    ReportScheduleDraft:
      additionalProperties: false
      properties:
        cadence:
          enum:
            - weekly
            - monthly
          type: string
        destination_id:
          description: The mail destination whose server and sender it uses.
          type: string
        format:
          enum:
            - html
            - xlsx
            - hosts_csv
            - findings_csv
          type: string
        group_id:
          description: 0 for everyone.
          format: int64
          type: integer
        name:
          type: string
        recipients:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - name
        - cadence
        - format
        - recipients
        - destination_id
      type: object
    ReportScheduleList:
      additionalProperties: false
      properties:
        schedules:
          items:
            $ref: "#/components/schemas/ReportSchedule"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - schedules
      type: object
    Repository:
      additionalProperties: false
      properties:
        failing:
          description: On how many of those its last refresh failed.
          format: int64
          type: integer
        id:
          description: What without_repositories of a rollout takes, and the filter repository of /api/patches.
          type: string
        key_expires_at:
          description: Null if the key that signs it does not expire, or is not known.
          format: date-time
          type:
            - string
            - "null"
        key_expiring:
          description: On some minion its key expires within 60 days, or has.
          type: boolean
        minions:
          format: int64
          type: integer
        name:
          type: string
        problems:
          description: Up to three of the reasons.
          items:
            $ref: "#/components/schemas/RepositoryProblem"
          type:
            - array
            - "null"
        url:
          description: Credentials are masked.
          type: string
        vendor:
          description: It carries the vendor's own fixes, so no plan goes without it.
          type: boolean
      required:
        - key_expiring
        - minions
        - failing
        - problems
        - id
        - name
        - url
        - vendor
        - key_expires_at
      type: object
    RepositoryList:
      additionalProperties: false
      properties:
        ending_releases:
          items:
            $ref: "#/components/schemas/EndingRelease"
          type:
            - array
            - "null"
        repositories:
          items:
            $ref: "#/components/schemas/Repository"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
        unreported:
          description: How many minions have named no repository, for want of a good scan by the current formula.
          format: int64
          type: integer
      required:
        - total
        - repositories
        - unreported
        - ending_releases
      type: object
    RepositoryProblem:
      additionalProperties: false
      properties:
        minions:
          format: int64
          type: integer
        text:
          type: string
      required:
        - text
        - minions
      type: object
    RestartRules:
      additionalProperties: false
      properties:
        never_restart:
          description: No rollout restarts these units. * and ? are wildcards, and a name without .service gets that ending.
          items:
            type: string
          type: array
      required:
        - never_restart
      type: object
    Right:
      additionalProperties: false
      properties:
        meaning:
          type: string
        right:
          description: verb:resource
          type: string
        subject:
          description: What the permission's glob is matched against. Null if the right is fleet-wide.
          type:
            - string
            - "null"
      required:
        - right
        - subject
        - meaning
      type: object
    RightList:
      additionalProperties: false
      properties:
        rights:
          items:
            $ref: "#/components/schemas/Right"
          type:
            - array
            - "null"
      required:
        - rights
      type: object
    Ring:
      additionalProperties: false
      properties:
        block:
          $ref: "#/components/schemas/RingBlock"
          description: What the earlier rings put in its way.
        last:
          $ref: "#/components/schemas/RingProof"
          description: Absent until an opening has had a result.
        opens_at:
          description: The opening in which it will next start minions. Null unless it is active.
          format: date-time
          type:
            - string
            - "null"
        plans_at:
          description: When that opening is planned. Null once it has been.
          format: date-time
          type:
            - string
            - "null"
        recurrence:
          $ref: "#/components/schemas/Recurrence"
        rollout_id:
          description: Its unfinished rollout.
          format: int64
          type:
            - integer
            - "null"
      required:
        - recurrence
        - opens_at
        - plans_at
        - rollout_id
      type: object
    RingBlock:
      additionalProperties: false
      properties:
        code:
          enum:
            - ring_failed
            - ring_unhealthy
            - ring_hidden
            - ring_waiting
            - ring_unproven
          type: string
        message:
          type: string
        minion_ids:
          description: Those that are not well.
          items:
            type: string
          type:
            - array
            - "null"
        rollout_id:
          format: int64
          type:
            - integer
            - "null"
      required:
        - code
        - message
        - rollout_id
        - minion_ids
      type: object
    RingProof:
      additionalProperties: false
      properties:
        counts:
          additionalProperties:
            format: int64
            type: integer
          description: Its minions by their last status.
          type: object
        ended_at:
          format: date-time
          type:
            - string
            - "null"
        rollout_id:
          description: The rollout, or its last retry.
          format: int64
          type: integer
        verdict:
          enum:
            - passed
            - failed
            - interrupted
          type: string
        versions:
          description: What was installed where all went well.
          items:
            $ref: "#/components/schemas/RingVersion"
          type:
            - array
            - "null"
      required:
        - rollout_id
        - verdict
        - ended_at
        - counts
        - versions
      type: object
    RingVersion:
      additionalProperties: false
      properties:
        minions:
          format: int64
          type: integer
        package:
          type: string
        version:
          description: Empty for a removal.
          type: string
      required:
        - package
        - version
        - minions
      type: object
    Role:
      additionalProperties: false
      properties:
        built_in:
          type: boolean
        description:
          type: string
        name:
          type: string
        permissions:
          items:
            type: string
          type:
            - array
            - "null"
        requires_second_factor:
          type: boolean
        users:
          format: int64
          type: integer
      required:
        - name
        - description
        - permissions
        - built_in
        - users
        - requires_second_factor
      type: object
    RoleContent:
      additionalProperties: false
      properties:
        description:
          type: string
        permissions:
          description: Each is verb:resource:glob, such as view:minion:web-*.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - permissions
      type: object
    RoleList:
      additionalProperties: false
      properties:
        roles:
          items:
            $ref: "#/components/schemas/Role"
          type:
            - array
            - "null"
      required:
        - roles
      type: object
    RolePermissions:
      additionalProperties: false
      properties:
        permissions:
          description: Each is verb:resource:glob, such as view:minion:web-*.
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - permissions
      type: object
    Rollout:
      additionalProperties: false
      properties:
        abandoned:
          description: The versions that it goes back from.
          items:
            $ref: "#/components/schemas/Abandoned"
          type:
            - array
            - "null"
        approved_at:
          format: date-time
          type:
            - string
            - "null"
        approved_by:
          type:
            - string
            - "null"
        change_reference:
          type:
            - string
            - "null"
        confirmed_at:
          format: date-time
          type:
            - string
            - "null"
        confirmed_by:
          type:
            - string
            - "null"
        counts:
          additionalProperties:
            format: int64
            type: integer
          description: Its minions by status.
          type: object
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        decline_reason:
          type:
            - string
            - "null"
        declined_by:
          description: Set if it is cancelled because an approver declined it.
          type:
            - string
            - "null"
        digest:
          description: What an approval would cover. Pass it back when approving.
          type:
            - string
            - "null"
        finished_at:
          format: date-time
          type:
            - string
            - "null"
        fixes:
          $ref: "#/components/schemas/RolloutFixes"
          description: What the plans fix, on the minions that have installed theirs or still may. Absent if nothing is known of that.
        follow_ups:
          description: The rollouts that were planned from it, newest first.
          items:
            $ref: "#/components/schemas/RolloutLink"
          type:
            - array
            - "null"
        follows:
          $ref: "#/components/schemas/RolloutLink"
          description: The rollout that it was planned from.
        hold:
          description: Why it is paused or waiting, or had nothing to install.
          type:
            - string
            - "null"
        hold_code:
          description: |-
            - `all_excluded`: Exclusions left nothing to install.
            - `all_too_new`: Nothing was installed: the updates are still too new.
            - `all_unclassified`: Nothing was installed: no pending update is known to be a security one, but some may be.
            - `all_unrated`: Nothing was installed: no fix is known to be that severe, but some may be.
            - `approval_ended`: Its standing approval has ended. …
            - `canary_failed`: A canary did not succeed, so nothing after it has started.
            - `canary_offline`: A canary has gone offline since it was patched. Nothing more starts until it is back.
            - `cannot_send`: A job could not be sent.
            - `checking_reference`: Checking the change reference.
            - `earlier_group`: A minion of an earlier group is not settled. The next group starts once it is.
            - `no_free_slot`: Waiting for a free slot. Minions that another rollout is working on, or that are not settled, hold them.
            - `no_window`: No maintenance window will open for the next minions. Change the windows, or cancel.
            - `not_confirmed`: Saltern could not confirm it. …
            - `other_paused`: Rollout … of the same recurring rollout is paused, so this one does not confirm itself.
            - `outside_approval`: The plan is outside its standing approval. …
            - `over_budget`: More minions went wrong than the failure budget of … allows.
            - `paused_by_person`: … asked for it.
            - `recurrence_inactive`: Its recurring rollout is …. Minions start once that is resumed.
            - `reference_refused`: The change management system refused the reference, or did not answer.
            - `release_not_planned`: Holds have reached their end, but the dry run could not plan their release.
            - `restored`: The database was restored from a backup. This rollout may have gone further, or been cancelled, since the backup was made.
            - `ring_time`: Waiting until the earlier ring has had its time.
            - `ring_trouble`: An earlier ring has failed, or is not well.
            - `ring_unchecked`: The earlier ring cannot be checked. …
            - `rule_edited`: The plan is outside its standing approval. It was made before the rule was last edited.
            - `soaking`: The canary is soaking.
            - `start_time`: Waiting for its start time.
            - `unrecorded`: It began to wait before an upgrade, and only the words were kept.
            - `window`: Waiting for a maintenance window, or the end of a freeze.
          type: string
        hold_until:
          format: date-time
          type:
            - string
            - "null"
        id:
          format: int64
          type: integer
        kind:
          description: "What its scope asks for: patch, reboot, restart, repair, hold, release, go_back or remove_kernels."
          type: string
        minion_count:
          format: int64
          type: integer
        minions:
          items:
            $ref: "#/components/schemas/RolloutMinion"
          type:
            - array
            - "null"
        name:
          type:
            - string
            - "null"
        options:
          $ref: "#/components/schemas/Options"
        outlook:
          $ref: "#/components/schemas/RolloutOutlook"
          description: "Present while it is planned: what confirming it would lead to."
        recurrence:
          $ref: "#/components/schemas/Rule"
          description: The recurring rollout that planned it.
        scope:
          $ref: "#/components/schemas/Scope"
        status:
          enum:
            - planning
            - planned
            - awaiting_approval
            - scheduled
            - running
            - paused
            - succeeded
            - failed
            - cancelled
          type: string
        timeline:
          items:
            $ref: "#/components/schemas/RolloutEvent"
          type:
            - array
            - "null"
      required:
        - digest
        - minions
        - timeline
        - follow_ups
        - id
        - name
        - status
        - kind
        - hold
        - hold_until
        - scope
        - options
        - change_reference
        - created_at
        - created_by
        - confirmed_at
        - confirmed_by
        - approved_at
        - approved_by
        - declined_by
        - decline_reason
        - finished_at
        - minion_count
        - counts
      type: object
    RolloutDownload:
      additionalProperties: false
      properties:
        at:
          description: When it came to that state.
          format: date-time
          type: string
        bytes:
          format: int64
          type: integer
        missing:
          description: The planned packages that were gone by then, or that go only with one that was.
          items:
            type: string
          type:
            - array
            - "null"
        packages:
          format: int64
          type: integer
        reason:
          $ref: "#/components/schemas/RolloutReason"
          description: Why it failed, or is left.
        retry_at:
          description: When a failed download is tried again, if the minion still waits.
          format: date-time
          type: string
        state:
          description: After failed, the minion downloads in its turn. left could not be deleted, and goes once it is stale.
          enum:
            - downloading
            - downloaded
            - failed
            - deleted
            - left
          type: string
      required:
        - state
        - packages
        - bytes
        - at
        - missing
      type: object
    RolloutEvent:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        text:
          type: string
        username:
          type: string
      required:
        - at
        - username
        - text
      type: object
    RolloutFix:
      additionalProperties: false
      properties:
        exploited:
          type: boolean
        id:
          type: string
        minions:
          description: On how many it is fixed.
          format: int64
          type: integer
        severity:
          type:
            - string
            - "null"
      required:
        - id
        - severity
        - exploited
        - minions
      type: object
    RolloutFixCount:
      additionalProperties: false
      properties:
        complete:
          description: False if a minion had no current feed, so that more may be fixed.
          type: boolean
        exploited:
          description: How many of them were listed as known to be exploited.
          format: int64
          type: integer
        total:
          format: int64
          type: integer
      required:
        - total
        - exploited
        - complete
      type: object
    RolloutFixes:
      additionalProperties: false
      properties:
        complete:
          description: False if a minion had no current feed, so that more may be fixed.
          type: boolean
        exploited:
          description: How many of them were listed as known to be exploited.
          format: int64
          type: integer
        total:
          format: int64
          type: integer
        vulnerabilities:
          items:
            $ref: "#/components/schemas/RolloutFix"
          type:
            - array
            - "null"
      required:
        - vulnerabilities
        - total
        - exploited
        - complete
      type: object
    RolloutLink:
      additionalProperties: false
      properties:
        as:
          enum:
            - retry
            - reboots
            - promotion
            - go_back
            - release
          type: string
        id:
          format: int64
          type: integer
      required:
        - id
        - as
      type: object
    RolloutList:
      additionalProperties: false
      properties:
        rollouts:
          items:
            $ref: "#/components/schemas/RolloutSummary"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - rollouts
      type: object
    RolloutMinion:
      additionalProperties: false
      properties:
        changes:
          description: The plan.
          items:
            $ref: "#/components/schemas/Change"
          type:
            - array
            - "null"
        doubt:
          $ref: "#/components/schemas/Cause"
          description: Why it may lack updates that it does not know of.
        download:
          $ref: "#/components/schemas/RolloutDownload"
          description: Absent unless its packages were to be downloaded ahead.
        excluded:
          description: The patterns of the packages that were kept out of the plan.
          items:
            type: string
          type:
            - array
            - "null"
        failed_repositories:
          description: The ids of those that failed its run.
          items:
            type: string
          type:
            - array
            - "null"
        finished_at:
          format: date-time
          type:
            - string
            - "null"
        fixes:
          $ref: "#/components/schemas/RolloutFixCount"
          description: What its plan fixes. Absent if nothing is known of that.
        has_log:
          type: boolean
        hosts_control:
          description: It runs the Salt master or this console, and so goes last.
          type: boolean
        id:
          type: string
        jid:
          type:
            - string
            - "null"
        left:
          description: The updates in the scope that the plan leaves, or once the minion is done, that it still lacks.
          items:
            $ref: "#/components/schemas/Omission"
          type:
            - array
            - "null"
        likely_reboot:
          type: boolean
        master:
          type: string
        message:
          description: The reasons in words. A program should go by their codes.
          type: string
        never_rebooted:
          description: It is, or may be, in a group that rollouts never reboot.
          type: boolean
        obstacle:
          $ref: "#/components/schemas/RolloutObstacle"
        online:
          description: It is online now.
          type: boolean
        other_changes:
          description: The states, other than packages, that the plan changes.
          items:
            type: string
          type:
            - array
            - "null"
        outdated:
          type: boolean
        owes_reboot:
          description: The rollout is done with it and did not reboot it, though its latest scan asks for that.
          type: boolean
        pinned:
          description: Whether the minion installs exactly the plan's versions.
          type: boolean
        platform:
          description: Its system, release and architecture at the dry run.
          type:
            - string
            - "null"
        progress:
          $ref: "#/components/schemas/RolloutProgress"
          description: How far its present run has got.
        reasons:
          description: Why it has that status, the main one first.
          items:
            $ref: "#/components/schemas/RolloutReason"
          type:
            - array
            - "null"
        rebooted:
          type: boolean
        result:
          description: What the apply changed.
          items:
            $ref: "#/components/schemas/Change"
          type:
            - array
            - "null"
        security:
          description: "Until it starts: the packages in the plan that are known to await a security update."
          items:
            type: string
          type:
            - array
            - "null"
        stage:
          type:
            - string
            - "null"
        started_at:
          format: date-time
          type:
            - string
            - "null"
        status:
          enum:
            - planning
            - planned
            - up_to_date
            - excluded
            - unclassified
            - unsupported
            - plan_failed
            - waiting
            - applying
            - rebooting
            - succeeded
            - incomplete
            - failed
            - unknown
            - skipped
          type: string
        steps:
          description: The plan of a restart, a repair, a hold or a release. Beside changes, the restarts that restart_services allows.
          items:
            $ref: "#/components/schemas/Step"
          type:
            - array
            - "null"
        steps_taken:
          items:
            $ref: "#/components/schemas/Step"
          type:
            - array
            - "null"
        undone_by:
          description: The rollout that was sent to go back from this one on it.
          format: int64
          type: integer
        unknown:
          $ref: "#/components/schemas/Cause"
          description: "In a scope of CVEs, advisories or a severity: why it cannot be told whether it has the fixes."
        unsettled:
          description: It is unknown, unhealthy or still drained, and keeps its lock and slot.
          type: boolean
        wave:
          description: 0 is the canary.
          format: int64
          type:
            - integer
            - "null"
      required:
        - id
        - master
        - status
        - reasons
        - message
        - changes
        - result
        - steps
        - steps_taken
        - has_log
        - other_changes
        - excluded
        - left
        - pinned
        - platform
        - wave
        - stage
        - jid
        - started_at
        - finished_at
        - likely_reboot
        - rebooted
        - never_rebooted
        - owes_reboot
        - outdated
        - hosts_control
        - online
        - unsettled
      type: object
    RolloutObstacle:
      additionalProperties: false
      properties:
        opens:
          description: When a closed minion can start. Null if no opening is in sight.
          format: date-time
          type:
            - string
            - "null"
        patterns:
          description: The added exclusions that touch its plan.
          items:
            type: string
          type:
            - array
            - "null"
        why:
          description: A closed minion is outside its windows, or frozen. One with an exclusion added will be skipped. With order, it waits for a chosen canary or an earlier group that is held back.
          enum:
            - closed
            - other_rollout
            - exclusion_added
            - order
          type: string
      required:
        - why
        - opens
        - patterns
      type: object
    RolloutOutlook:
      additionalProperties: false
      properties:
        closed:
          description: How many minions cannot start now.
          format: int64
          type: integer
        needs_approval:
          type: boolean
        opens:
          description: The first opening of the minions that cannot start now.
          format: date-time
          type:
            - string
            - "null"
        reference_checked:
          description: The site's change management system must say yes to the reference.
          type: boolean
        reference_pattern:
          description: What the change reference must match.
          type:
            - string
            - "null"
        valid_until:
          description: When the dry run gets too old to confirm. Null if it is already void.
          format: date-time
          type:
            - string
            - "null"
      required:
        - valid_until
        - needs_approval
        - opens
        - closed
        - reference_pattern
        - reference_checked
      type: object
    RolloutPace:
      additionalProperties: false
      properties:
        at_once:
          description: The most that are worked on together.
          format: int64
          type: integer
        canary:
          description: How many minions go first, alone.
          format: int64
          type: integer
        options:
          $ref: "#/components/schemas/Options"
          description: With their defaults.
        passed_over:
          description: The chosen canaries that are not in the plan.
          items:
            type: string
          type:
            - array
            - "null"
        ready:
          description: How many have no obstacle.
          format: int64
          type: integer
        tiers:
          description: "With a group_order: how many go with each of its groups, apart from chosen canaries, and last how many are in none."
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        waves:
          description: How many are in each wave after that.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
      required:
        - options
        - canary
        - waves
        - at_once
        - ready
      type: object
    RolloutPreview:
      additionalProperties: false
      properties:
        options:
          $ref: "#/components/schemas/Options"
          description: "Default: those that the rollout was created with."
      type: object
    RolloutProgress:
      additionalProperties: false
      properties:
        package:
          type:
            - string
            - "null"
        phase:
          description: Such as downloading, unpacking or configuring.
          type: string
      required:
        - phase
        - package
      type: object
    RolloutReason:
      additionalProperties: false
      properties:
        busy_with:
          description: "What a busy minion was doing: package_lock, whose holder is the subject, another_run, state_run or other_work."
          type: string
        code:
          description: |-
            - `already_installed`: Its plan had been carried out by the time its turn came.
            - `backup_done`: It had its turn after the backup was made, and its plan is carried out.
            - `backup_doubtful`: It was worked on after the backup was made, and may not have ended well.
            - `backup_mid_turn`: It was being worked on when the backup was made, and is sent nothing more.
            - `backup_no_record`: The database was restored, and your site's own patch state keeps no record of what it has run since the backup.
            - `backup_unfinished`: It was worked on after the backup was made, and nothing is sent twice. Check it, and plan again if need be.
            - `bad_id`: An id with a glob character, a comma, whitespace or an invisible character could be mistaken for other minions, so "…" cannot be patched.
            - `boot_full`: Its /boot has no room for a kernel. The detail has the figures.
            - `busy`: Waiting for ….
            - `busy_too_long`: Nothing was changed: it waited too long for ….
            - `came_late`: The result of its … came too late to go on.
            - `cancelled`: The rollout was cancelled before its turn.
            - `configs_kept`: Local configuration files were kept in place of new versions: ….
            - `configs_replaced`: rpm set these local configuration files aside as .rpmsave: ….
            - `declined`: The rollout was declined before its turn.
            - `download_busy`: It was busy with ….
            - `download_denied`: The master's ACL does not allow downloads ahead.
            - `download_timeout`: The download did not finish in ….
            - `drain_failed`: The drain failed.
            - `dry_run_changed`: The dry run reports its changes as made, so it may have changed the minion. Check it.
            - `dry_run_timeout`: The dry run did not finish in …. Something may be holding the package lock.
            - `exclusion_added`: An exclusion that was added after the dry run covers part of the plan for ….
            - `groups_unknown`: The grains of … have not been read, so a freeze or an exclusion may bind it unseen.
            - `half_configured`: Half-configured: ….
            - `health_failed`: The health check did not pass.
            - `held_again`: A hold that this release was to end has since been lifted or made anew.
            - `key_changed`: The key of … changed after the dry run.
            - `key_not_accepted`: Its key is no longer accepted.
            - `lacks_modules`: The minion lacks Saltern's modules. Retry once Patching shows it as set up.
            - `locked`: Another rollout is working on …, or has not settled it.
            - `minion_refused`: The minion refused the run and changed nothing.
            - `needs_excluded`: Its plan would change …, which an exclusion covers.
            - `needs_formula`: Reboots and hooks need Saltern's formula, which … does not run. Leave such minions out, or choose neither.
            - `needs_repair`: Its package database needs a repair. The detail says why.
            - `needs_settling`: Check it, and settle it.
            - `never_rebooted`: It was not rebooted: it is, or may be, in a group that rollouts never reboot.
            - `never_started`: The run never started, and the minion would now refuse it as late.
            - `no_answer`: The minion did not answer.
            - `no_dry_run_result`: No result of the dry run arrived.
            - `no_effect`: Salt reported success, but a scan does not bear that out for ….
            - `no_reboot_needed`: It needed no reboot by the time its turn came.
            - `no_result`: No result of the … arrived, so it may or may not have run. It will not be sent again.
            - `no_room`: It has no room to keep the packages until its turn.
            - `no_scan`: The dry run found nothing to install, but no scan could bear that out. Its page says why the scan failed.
            - `not_as_planned`: Changed, but not as planned: ….
            - `not_changed`: Planned, but not changed by this run: ….
            - `not_checked`: Could not check that nothing is running on ….
            - `not_held_back`: Its dry run would install …, which is too new, even when told to leave that out.
            - `not_kept`: The old versions of these could not be kept: ….
            - `not_read_back`: Salt reported success, but the minion's state could not be read back.
            - `not_rebooted`: It was patched, but not rebooted; a reboot-only rollout can finish it.
            - `not_restarted`: Its packages are changed, but restarting its services failed.
            - `not_sent`: Nothing was sent.
            - `not_sent_as_dry_run`: The master's record of this job does not show test=True, so it may have changed the minion. Check it.
            - `not_targeted`: The master did not send it the job. Its key may have been removed.
            - `old_formula`: Restarting services and keeping versions need the current formula, which … does not run. Leave such minions out, or choose neither.
            - `old_kernel`: It came back on an old kernel. Check its boot loader's default entry.
            - `other_rollout`: Another rollout is patching it, or has not settled it.
            - `plan_grew`: It would now change more than was reviewed.
            - `plan_outdated`: Plan outdated.
            - `ran_as_dry_run`: It ran as a dry run, so nothing changed. Look for a test argument in its states.
            - `read_only`: This console runs with --read-only, so it cannot patch ….
            - `reboot_timeout`: It has not come back with a new boot id in …. The reboot will not be sent again.
            - `rebooted_since`: It has rebooted since the dry run.
            - `recheck_failed`: The plan could not be rechecked.
            - `recorded_as`: The minion recorded the run as ….
            - `removed`: Removed from the plan by ….
            - `reported`: Salt or the minion said what the detail holds.
            - `repository_failed`: A repository did not answer. The detail says which.
            - `run_in_progress`: A state run or a package transaction is in progress on ….
            - `salt_refused`: Salt turned the run down, because of ….
            - `settled`: Settled by …:
            - `site_state`: This minion runs your site's own patch state, which cannot be narrowed, honour exclusions, switch to a full upgrade or reboot.
            - `still_needs_reboot`: It has rebooted, but still needs a reboot.
            - `still_pending`: Salt reported success, but these are still pending: ….
            - `undrain_failed`: It could not be undrained.
            - `units_stopped`: Running before, but no longer: ….
            - `unknown_platform`: Its grains do not give its release and architecture, so it gets nothing.
            - `unsupported`: Left out. Updates cannot be read on this system. Patch it by other means, and exempt it.
            - `untested_platform`: Nothing was tested on its release and architecture (…), so it gets nothing.
            - `updates_left`: It lacks, or may lack, updates in the scope.
            - `version_gone`: The planned version of … is no longer to be had. The rest of the plan goes in without it.
            - `will_be_skipped`: It will be skipped.
            - `window_closed`: Its window had closed by the time it was ready.
          type: string
        detail:
          description: What Salt, the minion or a person said.
          type: string
        subject:
          description: What fills the gap in the code's sentence.
          type: string
      required:
        - code
      type: object
    RolloutSummary:
      additionalProperties: false
      properties:
        approved_at:
          format: date-time
          type:
            - string
            - "null"
        approved_by:
          type:
            - string
            - "null"
        change_reference:
          type:
            - string
            - "null"
        confirmed_at:
          format: date-time
          type:
            - string
            - "null"
        confirmed_by:
          type:
            - string
            - "null"
        counts:
          additionalProperties:
            format: int64
            type: integer
          description: Its minions by status.
          type: object
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        decline_reason:
          type:
            - string
            - "null"
        declined_by:
          description: Set if it is cancelled because an approver declined it.
          type:
            - string
            - "null"
        finished_at:
          format: date-time
          type:
            - string
            - "null"
        follows:
          $ref: "#/components/schemas/RolloutLink"
          description: The rollout that it was planned from.
        hold:
          description: Why it is paused or waiting, or had nothing to install.
          type:
            - string
            - "null"
        hold_code:
          description: |-
            - `all_excluded`: Exclusions left nothing to install.
            - `all_too_new`: Nothing was installed: the updates are still too new.
            - `all_unclassified`: Nothing was installed: no pending update is known to be a security one, but some may be.
            - `all_unrated`: Nothing was installed: no fix is known to be that severe, but some may be.
            - `approval_ended`: Its standing approval has ended. …
            - `canary_failed`: A canary did not succeed, so nothing after it has started.
            - `canary_offline`: A canary has gone offline since it was patched. Nothing more starts until it is back.
            - `cannot_send`: A job could not be sent.
            - `checking_reference`: Checking the change reference.
            - `earlier_group`: A minion of an earlier group is not settled. The next group starts once it is.
            - `no_free_slot`: Waiting for a free slot. Minions that another rollout is working on, or that are not settled, hold them.
            - `no_window`: No maintenance window will open for the next minions. Change the windows, or cancel.
            - `not_confirmed`: Saltern could not confirm it. …
            - `other_paused`: Rollout … of the same recurring rollout is paused, so this one does not confirm itself.
            - `outside_approval`: The plan is outside its standing approval. …
            - `over_budget`: More minions went wrong than the failure budget of … allows.
            - `paused_by_person`: … asked for it.
            - `recurrence_inactive`: Its recurring rollout is …. Minions start once that is resumed.
            - `reference_refused`: The change management system refused the reference, or did not answer.
            - `release_not_planned`: Holds have reached their end, but the dry run could not plan their release.
            - `restored`: The database was restored from a backup. This rollout may have gone further, or been cancelled, since the backup was made.
            - `ring_time`: Waiting until the earlier ring has had its time.
            - `ring_trouble`: An earlier ring has failed, or is not well.
            - `ring_unchecked`: The earlier ring cannot be checked. …
            - `rule_edited`: The plan is outside its standing approval. It was made before the rule was last edited.
            - `soaking`: The canary is soaking.
            - `start_time`: Waiting for its start time.
            - `unrecorded`: It began to wait before an upgrade, and only the words were kept.
            - `window`: Waiting for a maintenance window, or the end of a freeze.
          type: string
        hold_until:
          format: date-time
          type:
            - string
            - "null"
        id:
          format: int64
          type: integer
        kind:
          description: "What its scope asks for: patch, reboot, restart, repair, hold, release, go_back or remove_kernels."
          type: string
        minion_count:
          format: int64
          type: integer
        name:
          type:
            - string
            - "null"
        options:
          $ref: "#/components/schemas/Options"
        recurrence:
          $ref: "#/components/schemas/Rule"
          description: The recurring rollout that planned it.
        scope:
          $ref: "#/components/schemas/Scope"
        status:
          enum:
            - planning
            - planned
            - awaiting_approval
            - scheduled
            - running
            - paused
            - succeeded
            - failed
            - cancelled
          type: string
      required:
        - id
        - name
        - status
        - kind
        - hold
        - hold_until
        - scope
        - options
        - change_reference
        - created_at
        - created_by
        - confirmed_at
        - confirmed_by
        - approved_at
        - approved_by
        - declined_by
        - decline_reason
        - finished_at
        - minion_count
        - counts
      type: object
    Rule:
      additionalProperties: false
      properties:
        approval_id:
          format: int64
          type: integer
        approver:
          description: Present if it goes by this person's standing approval.
          type: string
        change_reference:
          type: string
        name:
          type: string
        not_before:
          description: When a ring's wait is over.
          format: date-time
          type: string
        owner:
          type: string
        recurrence_id:
          format: int64
          type: integer
      required:
        - recurrence_id
        - name
        - owner
      type: object
    SaltCheck:
      additionalProperties: false
      properties:
        area:
          type: string
        detail:
          type: string
        fix:
          type: string
        minions:
          items:
            type: string
          type:
            - array
            - "null"
        snippet:
          type: string
        status:
          enum:
            - passed
            - warning
            - failed
            - skipped
          type: string
        subject:
          type: string
      required:
        - area
        - subject
        - status
        - detail
        - fix
        - snippet
      type: object
    SaltReport:
      additionalProperties: false
      properties:
        checked_at:
          format: date-time
          type:
            - string
            - "null"
        checks:
          items:
            $ref: "#/components/schemas/SaltCheck"
          type:
            - array
            - "null"
        eauth:
          type: string
        name:
          type: string
        ok:
          description: True if it has been checked and nothing failed.
          type: boolean
        url:
          type: string
        username:
          type: string
      required:
        - name
        - url
        - username
        - eauth
        - checked_at
        - ok
        - checks
      type: object
    SaltSettings:
      additionalProperties: false
      properties:
        masters:
          items:
            $ref: "#/components/schemas/SaltReport"
          type:
            - array
            - "null"
      required:
        - masters
      type: object
    SavedCommand:
      additionalProperties: false
      properties:
        id:
          format: int64
          type: integer
        name:
          type: string
        owner:
          type: string
        shared:
          type: boolean
        text:
          type: string
      required:
        - id
        - name
        - owner
        - shared
        - text
      type: object
    SavedCommandList:
      additionalProperties: false
      properties:
        commands:
          items:
            $ref: "#/components/schemas/SavedCommand"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - commands
      type: object
    Scope:
      additionalProperties: false
      properties:
        advisories:
          description: Ids such as DSA-5764-1 or ALSA-2024:4312.
          items:
            type: string
          type:
            - array
            - "null"
        cves:
          description: Only the packages that fix these, or any of the advisories.
          items:
            type: string
          type:
            - array
            - "null"
        full_upgrade:
          type: boolean
        go_back:
          $ref: "#/components/schemas/GoBack"
          description: Present if it installs the versions that another rollout replaced.
          readOnly: true
        hold:
          $ref: "#/components/schemas/Hold"
          description: Holds packages at their installed versions.
        min_age_days:
          description: Leaves out versions that no scan had shown this many days before.
          format: int64
          type: integer
        min_severity:
          description: "Only the packages that fix something of at least this severity: low, moderate, important or critical."
          type: string
        packages:
          items:
            type: string
          type:
            - array
            - "null"
        promotion:
          $ref: "#/components/schemas/Promotion"
          description: Present if it installs only what succeeded in another rollout.
          readOnly: true
        reboot_only:
          type: boolean
        release:
          description: Lifts the holds on these packages.
          items:
            type: string
          type:
            - array
            - "null"
        remove_kernels:
          description: Removes old kernels, but never the running or the newest one.
          type: boolean
        repair:
          description: Finishes what an interrupted package transaction left.
          type: boolean
        restart_only:
          description: Installs nothing, and restarts the services that run old code.
          type: boolean
        security_only:
          type: boolean
        without_repositories:
          description: The ids of third parties' repositories that need not answer. A minion that can reach one still uses it.
          items:
            type: string
          type:
            - array
            - "null"
      type: object
    SearchMatch:
      additionalProperties: false
      properties:
        exact:
          description: The text is its whole name, number or change reference.
          type: boolean
        id:
          description: The minion's, key's or vulnerability's id, the group's or package's name, the rollout's number or the jid.
          type: string
        master:
          type: string
      required:
        - id
        - exact
      type: object
    SearchMatches:
      additionalProperties: false
      properties:
        matches:
          items:
            $ref: "#/components/schemas/SearchMatch"
          type:
            - array
            - "null"
        more:
          description: The kind's own list route finds further matches.
          type: boolean
      required:
        - matches
        - more
      type: object
    SearchResults:
      additionalProperties: false
      properties:
        groups:
          $ref: "#/components/schemas/SearchMatches"
        jobs:
          $ref: "#/components/schemas/SearchMatches"
        keys:
          $ref: "#/components/schemas/SearchMatches"
        minions:
          $ref: "#/components/schemas/SearchMatches"
        mistake:
          description: Why the text cannot be read as a minion search.
          type:
            - string
            - "null"
        packages:
          $ref: "#/components/schemas/SearchMatches"
        rollouts:
          $ref: "#/components/schemas/SearchMatches"
        vulnerabilities:
          $ref: "#/components/schemas/SearchMatches"
      required:
        - minions
        - groups
        - keys
        - packages
        - rollouts
        - jobs
        - vulnerabilities
        - mistake
      type: object
    Selection:
      additionalProperties: false
      properties:
        minion_ids:
          items:
            type: string
          type: array
      required:
        - minion_ids
      type: object
    Session:
      additionalProperties: false
      properties:
        active_at:
          format: date-time
          type: string
        address:
          type: string
        current:
          type: boolean
        id:
          type: string
        started_at:
          format: date-time
          type: string
        user_agent:
          type: string
      required:
        - id
        - address
        - user_agent
        - started_at
        - active_at
        - current
      type: object
    SessionList:
      additionalProperties: false
      properties:
        sessions:
          items:
            $ref: "#/components/schemas/Session"
          type:
            - array
            - "null"
      required:
        - sessions
      type: object
    Settlement:
      additionalProperties: false
      properties:
        reason:
          type: string
        succeeded:
          type: boolean
      required:
        - succeeded
        - reason
      type: object
    StandingApproval:
      additionalProperties: false
      properties:
        approved_at:
          format: date-time
          type: string
        approved_by:
          type: string
        end_reason:
          description: Why it no longer stands.
          type:
            - string
            - "null"
        max_minions:
          format: int64
          type: integer
        stands:
          type: boolean
        until:
          format: date-time
          type: string
      required:
        - stands
        - approved_by
        - approved_at
        - max_minions
        - until
        - end_reason
      type: object
    StandingTerms:
      additionalProperties: false
      properties:
        digest:
          description: The recurring rollout's. The approval is refused if the rule has changed since.
          type: string
        max_minions:
          description: "A larger plan waits for a person. Default: a fifth more than match now, and at least two more."
          format: int64
          minimum: 1
          type: integer
        until:
          description: "At most a year from now. Default: in 180 days."
          format: date-time
          type: string
      type: object
    StartedJob:
      additionalProperties: false
      properties:
        jid:
          type: string
        minions:
          items:
            type: string
          type:
            - array
            - "null"
      required:
        - jid
        - minions
      type: object
    StartedState:
      additionalProperties: false
      properties:
        busy:
          description: Those left out because a rollout is working on them.
          items:
            type: string
          type:
            - array
            - "null"
        count:
          format: int64
          type: integer
      required:
        - count
        - busy
      type: object
    StateCounts:
      additionalProperties: false
      properties:
        fix_available:
          format: int64
          type: integer
        needs_restart:
          format: int64
          type: integer
        no_fix:
          format: int64
          type: integer
        not_offered:
          format: int64
          type: integer
      required:
        - fix_available
        - not_offered
        - needs_restart
        - no_fix
      type: object
    StateRun:
      additionalProperties: false
      properties:
        blocked:
          type: boolean
        change_count:
          format: int64
          type: integer
        completed_at:
          description: When the job started.
          format: date-time
          type: string
        dry_run:
          description: Nothing was changed, whatever status and change_count say.
          type: boolean
        duration_ms:
          format: int64
          type: integer
        fail_count:
          format: int64
          type: integer
        fun:
          type: string
        id:
          format: uuid
          type: string
        jid:
          type: string
        pass_count:
          format: int64
          type: integer
        status:
          enum:
            - blocked
            - unhealthy
            - changed
            - healthy
          type: string
        total_count:
          format: int64
          type: integer
      required:
        - id
        - fun
        - duration_ms
        - blocked
        - jid
        - completed_at
        - pass_count
        - fail_count
        - change_count
        - total_count
        - status
        - dry_run
      type: object
    StateRunBucket:
      additionalProperties: false
      properties:
        change_count:
          format: int64
          type: integer
        completed_at:
          description: When the job started.
          format: date-time
          type: string
        dry_run:
          description: Nothing was changed, whatever status and change_count say.
          type: boolean
        fail_count:
          format: int64
          type: integer
        jid:
          type: string
        pass_count:
          format: int64
          type: integer
        status:
          enum:
            - blocked
            - unhealthy
            - changed
            - healthy
          type: string
        total_count:
          format: int64
          type: integer
      required:
        - jid
        - completed_at
        - pass_count
        - fail_count
        - change_count
        - total_count
        - status
        - dry_run
      type: object
    StateRunList:
      additionalProperties: false
      properties:
        minion_id:
          type: string
        runs:
          items:
            $ref: "#/components/schemas/StateRun"
          type:
            - array
            - "null"
        total:
          description: The number returned.
          format: int64
          type: integer
      required:
        - minion_id
        - total
        - runs
      type: object
    StateRunTrend:
      additionalProperties: false
      properties:
        buckets:
          items:
            $ref: "#/components/schemas/StateRunBucket"
          type:
            - array
            - "null"
        minion_id:
          type: string
        patch:
          $ref: "#/components/schemas/MinionCompliance"
          description: Where it stands against its patch deadlines. Absent without view:compliance on it.
      required:
        - minion_id
        - buckets
      type: object
    Step:
      additionalProperties: false
      properties:
        action:
          description: restart, hold or release; in a repair configure, triggers, reinstall, install or remove.
          type: string
        name:
          type: string
        version:
          type: string
      required:
        - action
        - name
      type: object
    Subscription:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        expires_at:
          format: date-time
          type: string
        id:
          description: Revoke it as the token with this id.
          type: string
        name:
          type: string
        used_at:
          format: date-time
          type:
            - string
            - "null"
      required:
        - id
        - name
        - created_at
        - expires_at
        - used_at
      type: object
    SubscriptionDraft:
      additionalProperties: false
      properties:
        expires_in_days:
          format: int64
          maximum: 366
          minimum: 1
          type: integer
        name:
          type: string
      required:
        - name
        - expires_in_days
      type: object
    SubscriptionList:
      additionalProperties: false
      properties:
        subscriptions:
          items:
            $ref: "#/components/schemas/Subscription"
          type:
            - array
            - "null"
      required:
        - subscriptions
      type: object
    TemporaryPassword:
      additionalProperties: false
      properties:
        temporary_password:
          description: Null if the request chose the password.
          type:
            - string
            - "null"
      required:
        - temporary_password
      type: object
    Token:
      additionalProperties: false
      properties:
        calendar:
          description: It opens only the iCalendar feed.
          type: boolean
        created_at:
          format: date-time
          type: string
        expires_at:
          format: date-time
          type: string
        id:
          type: string
        name:
          type: string
        permissions:
          description: Null if it holds whatever its owner does.
          items:
            type: string
          type:
            - array
            - "null"
        used_at:
          format: date-time
          type:
            - string
            - "null"
      required:
        - id
        - name
        - permissions
        - created_at
        - expires_at
        - used_at
        - calendar
      type: object
    TokenList:
      additionalProperties: false
      properties:
        tokens:
          items:
            $ref: "#/components/schemas/Token"
          type:
            - array
            - "null"
      required:
        - tokens
      type: object
    UnknownMinion:
      additionalProperties: false
      properties:
        id:
          type: string
        master:
          type: string
        reason:
          type: string
        remedy:
          type: string
        text:
          type: string
      required:
        - id
        - master
        - reason
        - text
        - remedy
      type: object
    UnknownMinionList:
      additionalProperties: false
      properties:
        minions:
          items:
            $ref: "#/components/schemas/UnknownMinion"
          type:
            - array
            - "null"
        total:
          format: int64
          type: integer
      required:
        - total
        - minions
      type: object
    UnreadableRecord:
      additionalProperties: false
      properties:
        name:
          type: string
        why:
          type: string
      required:
        - name
        - why
      type: object
    Update:
      additionalProperties: false
      properties:
        advisories:
          items:
            type: string
          type:
            - array
            - "null"
        candidate:
          type: string
        cves:
          items:
            type: string
          type:
            - array
            - "null"
        excluded_by:
          description: The pattern that keeps it out of rollouts.
          type:
            - string
            - "null"
        exclusion_reason:
          type:
            - string
            - "null"
        first_seen_at:
          format: date-time
          type: string
        installed:
          type:
            - string
            - "null"
        origin:
          type:
            - string
            - "null"
        package:
          type: string
        replaced_by:
          description: The package of another name that takes its place.
          type:
            - string
            - "null"
        security:
          enum:
            - "yes"
            - "no"
            - unknown
          type: string
        severity:
          type:
            - string
            - "null"
        source:
          type:
            - string
            - "null"
        state:
          enum:
            - installable
            - kept_back
            - held
            - phased
          type: string
        withheld_by:
          description: The kind of setting on the minion that holds it back, such as hold or pin.
          type:
            - string
            - "null"
        withheld_in:
          description: The file or repository that has that setting.
          type:
            - string
            - "null"
      required:
        - package
        - installed
        - candidate
        - security
        - state
        - first_seen_at
        - source
        - origin
        - severity
        - advisories
        - cves
        - withheld_by
        - withheld_in
        - replaced_by
        - excluded_by
        - exclusion_reason
      type: object
    User:
      additionalProperties: false
      properties:
        display_name:
          type: string
        must_change_pw:
          description: While true, the session holds no permission and can only change its password.
          type: boolean
        must_set_up_second_factor:
          description: While true, the session holds no permission and can only set up a second factor.
          type: boolean
        permissions:
          description: What this session or token holds.
          items:
            $ref: "#/components/schemas/Permission"
          type:
            - array
            - "null"
        roles:
          items:
            type: string
          type:
            - array
            - "null"
        username:
          type: string
      required:
        - username
        - display_name
        - must_change_pw
        - must_set_up_second_factor
        - roles
        - permissions
      type: object
    VendorRecord:
      additionalProperties: false
      properties:
        cvss:
          description: The base score.
          format: float
          type:
            - number
            - "null"
        details:
          type: string
        feed:
          type: string
        id:
          type: string
        links:
          items:
            type: string
          type:
            - array
            - "null"
        modified_at:
          format: date-time
          type: string
        published_at:
          format: date-time
          type: string
        severity:
          type:
            - string
            - "null"
        summary:
          type: string
      required:
        - id
        - feed
        - published_at
        - modified_at
        - severity
        - cvss
        - summary
        - details
        - links
      type: object
    VersionsToExclude:
      additionalProperties: false
      properties:
        packages:
          description: "Default: all in the rollout's abandoned."
          items:
            type: string
          type:
            - array
            - "null"
      type: object
    Vulnerability:
      additionalProperties: false
      properties:
        affected:
          description: How many minions have it.
          format: int64
          type: integer
        by_state:
          $ref: "#/components/schemas/StateCounts"
        exploited:
          type: boolean
        id:
          type: string
        packages:
          description: As the vendors name them.
          items:
            type: string
          type:
            - array
            - "null"
        severity:
          description: The highest that the vendor of an affected minion gives it. Null if none does.
          type:
            - string
            - "null"
      required:
        - id
        - severity
        - exploited
        - packages
        - affected
        - by_state
      type: object
    VulnerabilityCounts:
      additionalProperties: false
      properties:
        critical:
          description: Of those that have a fix.
          format: int64
          type: integer
        exploited:
          description: Null in place of 0 without a current list of exploited CVEs.
          format: int64
          type:
            - integer
            - "null"
        fix_available:
          format: int64
          type: integer
        needs_restart:
          format: int64
          type: integer
        no_fix:
          format: int64
          type: integer
        not_offered:
          format: int64
          type: integer
      required:
        - fix_available
        - not_offered
        - needs_restart
        - no_fix
        - critical
        - exploited
      type:
        - object
        - "null"
    VulnerabilityDetail:
      additionalProperties: false
      properties:
        affected:
          description: How many minions have it.
          format: int64
          type: integer
        by_state:
          $ref: "#/components/schemas/StateCounts"
        coverage:
          $ref: "#/components/schemas/FeedCoverage"
        cves:
          description: What an advisory is about.
          items:
            type: string
          type:
            - array
            - "null"
        exploited:
          type: boolean
        exploited_since:
          format: date
          type:
            - string
            - "null"
        id:
          type: string
        minions:
          items:
            $ref: "#/components/schemas/VulnerableMinion"
          type:
            - array
            - "null"
        not_affected:
          format: int64
          type: integer
        not_known:
          format: int64
          type: integer
        packages:
          description: As the vendors name them.
          items:
            type: string
          type:
            - array
            - "null"
        records:
          items:
            $ref: "#/components/schemas/VendorRecord"
          type:
            - array
            - "null"
        severity:
          description: The highest that the vendor of an affected minion gives it. Null if none does.
          type:
            - string
            - "null"
        total:
          description: How many minions are in the state asked for.
          format: int64
          type: integer
        versions:
          items:
            $ref: "#/components/schemas/VulnerableVersion"
          type:
            - array
            - "null"
      required:
        - not_known
        - not_affected
        - exploited_since
        - cves
        - records
        - versions
        - coverage
        - total
        - minions
        - id
        - severity
        - exploited
        - packages
        - affected
        - by_state
      type: object
    VulnerabilityList:
      additionalProperties: false
      properties:
        coverage:
          $ref: "#/components/schemas/FeedCoverage"
        total:
          format: int64
          type: integer
        vulnerabilities:
          items:
            $ref: "#/components/schemas/Vulnerability"
          type:
            - array
            - "null"
      required:
        - total
        - vulnerabilities
        - coverage
      type: object
    VulnerableBuild:
      additionalProperties: false
      properties:
        fixed:
          type:
            - string
            - "null"
        installed:
          type: string
        package:
          type: string
        release:
          type: string
        state:
          enum:
            - fix_available
            - not_offered
            - needs_restart
            - no_fix
          type: string
      required:
        - release
        - package
        - installed
        - fixed
        - state
      type: object
    VulnerableMinion:
      additionalProperties: false
      properties:
        id:
          type: string
        master:
          type: string
        packages:
          items:
            $ref: "#/components/schemas/VulnerableBuild"
          type:
            - array
            - "null"
        reason:
          description: Set if its vulnerabilities are not all known now. An affected one is then as it was last seen.
          type: string
        state:
          enum:
            - fix_available
            - not_offered
            - needs_restart
            - no_fix
            - not_known
            - not_affected
          type: string
      required:
        - id
        - master
        - state
        - packages
      type: object
    VulnerableVersion:
      additionalProperties: false
      properties:
        fixed:
          type:
            - string
            - "null"
        installed:
          type: string
        minions:
          format: int64
          type: integer
        package:
          type: string
        release:
          type: string
        state:
          enum:
            - fix_available
            - not_offered
            - needs_restart
            - no_fix
          type: string
      required:
        - minions
        - release
        - package
        - installed
        - fixed
        - state
      type: object
    Window:
      additionalProperties: false
      properties:
        closes:
          description: A time no later than opens is on the next day.
          examples:
            - "04:00"
          type: string
        days_after:
          description: Moves a monthly window, as in four days after the second Tuesday.
          format: int64
          type: integer
        deleted_group_ids:
          description: Groups that were deleted. It still binds their last members.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        description:
          type: string
        everyone:
          description: It binds every minion.
          type: boolean
        group_ids:
          description: It binds these groups. With neither, it binds only rollouts that choose it.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        id:
          format: int64
          type: integer
        name:
          type: string
        next_openings:
          description: The next ten, then any within a year that a change of the clocks moves.
          items:
            $ref: "#/components/schemas/WindowOpening"
          type:
            - array
            - "null"
        opens:
          examples:
            - "22:00"
          type: string
        week:
          description: every (the default), or first, second, third, fourth or last in the month.
          type: string
        weekdays:
          examples:
            - - saturday
          items:
            type: string
          type:
            - array
            - "null"
        zone:
          examples:
            - Europe/Berlin
          type: string
      required:
        - id
        - description
        - deleted_group_ids
        - next_openings
        - name
        - zone
        - weekdays
        - opens
        - closes
      type: object
    WindowDraft:
      additionalProperties: false
      properties:
        closes:
          description: A time no later than opens is on the next day.
          examples:
            - "04:00"
          type: string
        days_after:
          description: Moves a monthly window, as in four days after the second Tuesday.
          format: int64
          type: integer
        everyone:
          description: It binds every minion.
          type: boolean
        group_ids:
          description: It binds these groups. With neither, it binds only rollouts that choose it.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        name:
          type: string
        opens:
          examples:
            - "22:00"
          type: string
        week:
          description: every (the default), or first, second, third, fourth or last in the month.
          type: string
        weekdays:
          examples:
            - - saturday
          items:
            type: string
          type:
            - array
            - "null"
        zone:
          examples:
            - Europe/Berlin
          type: string
      required:
        - name
        - zone
        - weekdays
        - opens
        - closes
      type: object
    WindowList:
      additionalProperties: false
      properties:
        total:
          format: int64
          type: integer
        windows:
          items:
            $ref: "#/components/schemas/Window"
          type:
            - array
            - "null"
      required:
        - total
        - windows
      type: object
    WindowOpening:
      additionalProperties: false
      properties:
        clock_change:
          description: What a change of the clocks does to it.
          type:
            - string
            - "null"
        closes_at:
          format: date-time
          type: string
        freeze_ids:
          description: The freezes that overlap it.
          items:
            format: int64
            type: integer
          type:
            - array
            - "null"
        opens_at:
          format: date-time
          type: string
      required:
        - opens_at
        - closes_at
        - clock_change
        - freeze_ids
      type: object
  securitySchemes:
    session:
      description: The cookie that POST /api/auth/login sets.
      in: cookie
      name: saltern_session
      type: apiKey
    token:
      description: An API token, from Settings > Your account or POST /api/auth/tokens.
      scheme: bearer
      type: http
info:
  description: "Everything that Saltern's pages can do, behind the same permissions and audit log. Send an API token as `Authorization: Bearer TOKEN`. Bodies are JSON, times are UTC, and what you may not view is absent or 404. A failure has a `detail` for people and a stable `code` for scripts. Fields and routes may be added, so ignore those that you do not know."
  title: Saltern
  version: "1"
openapi: 3.1.0
paths:
  /api/audit:
    get:
      operationId: list-audit
      parameters:
        - explode: false
          in: query
          name: user_id
          schema:
            type: string
        - explode: false
          in: query
          name: user
          schema:
            type: string
        - explode: false
          in: query
          name: action
          schema:
            type: string
        - explode: false
          in: query
          name: resource
          schema:
            type: string
        - description: A minion or key that the entry names.
          explode: false
          in: query
          name: minion
          schema:
            description: A minion or key that the entry names.
            type: string
        - description: Leaves out the entries that name another master.
          explode: false
          in: query
          name: master
          schema:
            description: Leaves out the entries that name another master.
            type: string
        - description: Text to find in the user, address, action, resource, minions, jid or change reference.
          explode: false
          in: query
          name: q
          schema:
            description: Text to find in the user, address, action, resource, minions, jid or change reference.
            type: string
        - explode: false
          in: query
          name: outcome
          schema:
            enum:
              - succeeded
              - failed
              - refused
              - unknown
              - open
              - interrupted
            type: string
        - explode: false
          in: query
          name: decision
          schema:
            enum:
              - allow
              - deny
            type: string
        - description: Inclusive. An ISO 8601 time or date, in UTC unless it has an offset.
          explode: false
          in: query
          name: since
          schema:
            description: Inclusive. An ISO 8601 time or date, in UTC unless it has an offset.
            type: string
        - description: Exclusive, in the same form.
          explode: false
          in: query
          name: until
          schema:
            description: Exclusive, in the same form.
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 50
            format: int64
            maximum: 500
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AuditList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the audit log
      tags:
        - Audit
  /api/audit/export:
    get:
      description: Every match is streamed as `application/jsonl`, each line an entry as in the list. A failure midway breaks the connection.
      operationId: export-audit
      parameters:
        - explode: false
          in: query
          name: user_id
          schema:
            type: string
        - explode: false
          in: query
          name: user
          schema:
            type: string
        - explode: false
          in: query
          name: action
          schema:
            type: string
        - explode: false
          in: query
          name: resource
          schema:
            type: string
        - description: A minion or key that the entry names.
          explode: false
          in: query
          name: minion
          schema:
            description: A minion or key that the entry names.
            type: string
        - description: Leaves out the entries that name another master.
          explode: false
          in: query
          name: master
          schema:
            description: Leaves out the entries that name another master.
            type: string
        - description: Text to find in the user, address, action, resource, minions, jid or change reference.
          explode: false
          in: query
          name: q
          schema:
            description: Text to find in the user, address, action, resource, minions, jid or change reference.
            type: string
        - explode: false
          in: query
          name: outcome
          schema:
            enum:
              - succeeded
              - failed
              - refused
              - unknown
              - open
              - interrupted
            type: string
        - explode: false
          in: query
          name: decision
          schema:
            enum:
              - allow
              - deny
            type: string
        - description: Inclusive. An ISO 8601 time or date, in UTC unless it has an offset.
          explode: false
          in: query
          name: since
          schema:
            description: Inclusive. An ISO 8601 time or date, in UTC unless it has an offset.
            type: string
        - description: Exclusive, in the same form.
          explode: false
          in: query
          name: until
          schema:
            description: Exclusive, in the same form.
            type: string
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Export the audit log as JSON Lines
      tags:
        - Audit
  /api/audit/verify:
    post:
      operationId: verify-audit
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/AuditCheckBody"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AuditReport"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Verify the audit log's hash chain
      tags:
        - Audit
  /api/auth/change-password:
    post:
      operationId: change-password
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PasswordChange"
        required: true
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        "429":
          $ref: "#/components/responses/TooManyRequests"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Change your password and end your other sessions
      tags:
        - Sign-in
  /api/auth/login:
    post:
      operationId: login
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Credentials"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/User"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        "429":
          $ref: "#/components/responses/TooManyRequests"
        default:
          $ref: "#/components/responses/Failure"
      summary: Sign in and receive a session cookie
      tags:
        - Sign-in
  /api/auth/logout:
    post:
      operationId: logout
      responses:
        "204":
          description: No Content
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      summary: Sign out
      tags:
        - Sign-in
  /api/auth/me:
    get:
      operationId: get-me
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/User"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the signed-in user
      tags:
        - Sign-in
  /api/auth/second-factor:
    post:
      operationId: enable-second-factor
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FactorProof"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RecoveryCodes"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Make the enrolment your second factor, and end your other sessions
      tags:
        - Sign-in
  /api/auth/second-factor/disable:
    post:
      operationId: disable-second-factor
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/OwnPassword"
        required: true
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Turn your second factor off
      tags:
        - Sign-in
  /api/auth/second-factor/enrolment:
    post:
      description: It stays the same for the session, and has no effect until it is confirmed.
      operationId: get-enrolment
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Enrolment"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "409":
          $ref: "#/components/responses/Conflict"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a secret for your authenticator app
      tags:
        - Sign-in
  /api/auth/second-factor/recovery-codes:
    post:
      operationId: renew-recovery-codes
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/OwnPassword"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RecoveryCodes"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Replace your recovery codes
      tags:
        - Sign-in
  /api/auth/tokens:
    post:
      operationId: create-token
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewToken"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CreatedToken"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Make an API token for yourself
      tags:
        - Sign-in
  /api/calendar:
    get:
      operationId: get-calendar
      parameters:
        - description: "An RFC 3339 time. Default: now."
          explode: false
          in: query
          name: from
          schema:
            description: "An RFC 3339 time. Default: now."
            format: date-time
            type: string
        - description: "At most 366 days later. Default: 31 days later."
          explode: false
          in: query
          name: until
          schema:
            description: "At most 366 days later. Default: 31 days later."
            format: date-time
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Calendar"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List windows, freezes and what is planned in them
      tags:
        - Calendar
  /api/calendar/subscriptions:
    get:
      operationId: list-calendar-subscriptions
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SubscriptionList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List your addresses of the iCalendar feed
      tags:
        - Calendar
    post:
      operationId: create-calendar-subscription
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/SubscriptionDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CreatedSubscription"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Make an address of the iCalendar feed for yourself
      tags:
        - Calendar
  /api/compliance/burn-down:
    get:
      operationId: get-burn-down
      parameters:
        - description: "A group's id, or -1 for the minions in no group. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the minions in no group. Default: everyone."
            format: int64
            type: integer
        - description: Counting today. Days before the record began are left out.
          explode: false
          in: query
          name: days
          schema:
            default: 30
            description: Counting today. Days before the record began are left out.
            format: int64
            maximum: 3660
            minimum: 1
            type: integer
        - description: A package, source package, advisory or CVE, or several with commas between.
          explode: false
          in: query
          name: about
          required: true
          schema:
            description: A package, source package, advisory or CVE, or several with commas between.
            examples:
              - openssl
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceBurnDown"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Count, for each day, the minions that have a fix, lack it, or may lack it
      tags:
        - Compliance
  /api/compliance/evidence:
    get:
      operationId: get-evidence
      parameters:
        - description: "The end of this day in the compliance time zone. Default: the present."
          explode: false
          in: query
          name: day
          schema:
            description: "The end of this day in the compliance time zone. Default: the present."
            examples:
              - "2026-03-31"
            type: string
        - description: "A group's id, or -1 for the minions in no group. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the minions in no group. Default: everyone."
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceEvidence"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a day's figures with its policies and exemptions
      tags:
        - Compliance
  /api/compliance/exemptions:
    get:
      operationId: list-exemptions
      parameters:
        - description: Those that are requested or active, or the others.
          explode: false
          in: query
          name: show
          schema:
            default: open
            description: Those that are requested or active, or the others.
            enum:
              - open
              - over
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ExemptionList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List exemptions
      tags:
        - Compliance
    post:
      operationId: request-exemption
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ExemptionRequest"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Exemption"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Ask for an exemption
      tags:
        - Compliance
  /api/compliance/exemptions/preview:
    post:
      operationId: preview-exemption
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ExemptionPreview"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PatternCoverage"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: See what an exemption's package would match
      tags:
        - Compliance
  /api/compliance/exemptions/{id}:
    get:
      operationId: get-exemption
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Exemption"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get an exemption
      tags:
        - Compliance
  /api/compliance/exemptions/{id}/approve:
    post:
      operationId: approve-exemption
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Exemption"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Approve someone else's request for an exemption
      tags:
        - Compliance
  /api/compliance/exemptions/{id}/end:
    post:
      operationId: end-exemption
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ExemptionEnding"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Exemption"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Reject, withdraw or revoke an exemption
      tags:
        - Compliance
  /api/compliance/export.xlsx:
    get:
      operationId: export-compliance-xlsx
      parameters:
        - description: "A date such as 2026-03-31. Default: today."
          explode: false
          in: query
          name: day
          schema:
            description: "A date such as 2026-03-31. Default: today."
            type: string
        - description: "A group's id, or -1 for the hosts in none. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the hosts in none. Default: everyone."
            format: int64
            type: integer
        - description: Also list what was fixed in this many days, ending with the day asked about.
          explode: false
          in: query
          name: fixed_days
          schema:
            default: 30
            description: Also list what was fixed in this many days, ending with the day asked about.
            format: int64
            type: integer
        - description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
          explode: false
          in: query
          name: brief
          schema:
            description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
            type: boolean
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: "Export compliance: Spreadsheet"
      tags:
        - Compliance
  /api/compliance/findings:
    get:
      operationId: list-findings
      parameters:
        - description: "The end of this day in the compliance time zone. Default: the present."
          explode: false
          in: query
          name: day
          schema:
            description: "The end of this day in the compliance time zone. Default: the present."
            examples:
              - "2026-03-31"
            type: string
        - description: "A group's id, or -1 for the minions in no group. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the minions in no group. Default: everyone."
            format: int64
            type: integer
        - description: The most rows to return.
          explode: false
          in: query
          name: limit
          schema:
            default: 1000
            description: The most rows to return.
            format: int64
            maximum: 10000
            minimum: 1
            type: integer
        - description: How many rows to skip.
          explode: false
          in: query
          name: offset
          schema:
            description: How many rows to skip.
            format: int64
            minimum: 0
            type: integer
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Also list what was fixed in this many days, ending with the day asked about.
          explode: false
          in: query
          name: fixed_days
          schema:
            description: Also list what was fixed in this many days, ending with the day asked about.
            format: int64
            maximum: 3660
            minimum: 0
            type: integer
        - description: Leave the open findings out. It needs fixed_days.
          explode: false
          in: query
          name: only_fixed
          schema:
            description: Leave the open findings out. It needs fixed_days.
            type: boolean
        - description: One minion's exact id. It may have left the fleet.
          explode: false
          in: query
          name: minion
          schema:
            description: One minion's exact id. It may have left the fleet.
            type: string
        - description: A package, source package, advisory or CVE.
          explode: false
          in: query
          name: about
          schema:
            description: A package, source package, advisory or CVE.
            type: string
        - description: "Only what the time to patch counts: all updates, or the security ones."
          explode: false
          in: query
          name: class
          schema:
            description: "Only what the time to patch counts: all updates, or the security ones."
            enum:
              - updates
              - security
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceFindingList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List what minions needed on any day, and how it was fixed
      tags:
        - Compliance
  /api/compliance/findings.csv:
    get:
      operationId: export-compliance-findings-csv
      parameters:
        - description: "A date such as 2026-03-31. Default: today."
          explode: false
          in: query
          name: day
          schema:
            description: "A date such as 2026-03-31. Default: today."
            type: string
        - description: "A group's id, or -1 for the hosts in none. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the hosts in none. Default: everyone."
            format: int64
            type: integer
        - description: Also list what was fixed in this many days, ending with the day asked about.
          explode: false
          in: query
          name: fixed_days
          schema:
            default: 30
            description: Also list what was fixed in this many days, ending with the day asked about.
            format: int64
            type: integer
        - description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
          explode: false
          in: query
          name: brief
          schema:
            description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
            type: boolean
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: "Export compliance: Findings CSV"
      tags:
        - Compliance
  /api/compliance/groups:
    get:
      operationId: list-compliance-groups
      parameters:
        - description: "The end of this day in the compliance time zone. Default: the present."
          explode: false
          in: query
          name: day
          schema:
            description: "The end of this day in the compliance time zone. Default: the present."
            examples:
              - "2026-03-31"
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceGroupList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the groups as they were named on any day
      tags:
        - Compliance
  /api/compliance/hosts:
    get:
      operationId: list-compliance-hosts
      parameters:
        - description: "The end of this day in the compliance time zone. Default: the present."
          explode: false
          in: query
          name: day
          schema:
            description: "The end of this day in the compliance time zone. Default: the present."
            examples:
              - "2026-03-31"
            type: string
        - description: "A group's id, or -1 for the minions in no group. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the minions in no group. Default: everyone."
            format: int64
            type: integer
        - description: The most rows to return.
          explode: false
          in: query
          name: limit
          schema:
            default: 1000
            description: The most rows to return.
            format: int64
            maximum: 10000
            minimum: 1
            type: integer
        - description: How many rows to skip.
          explode: false
          in: query
          name: offset
          schema:
            description: How many rows to skip.
            format: int64
            minimum: 0
            type: integer
        - description: One or more, separated by commas.
          explode: false
          in: query
          name: state
          schema:
            description: One or more, separated by commas.
            items:
              enum:
                - compliant
                - due_soon
                - overdue
                - exempt
                - unknown
              type: string
            type:
              - array
              - "null"
        - description: Part of an id, in any case.
          explode: false
          in: query
          name: q
          schema:
            description: Part of an id, in any case.
            type: string
        - description: With key, selects one row of a summary's breakdown. waiting, not_known and fixed select the minions of a burn-down, with its package or advisory as the key.
          explode: false
          in: query
          name: by
          schema:
            description: With key, selects one row of a summary's breakdown. waiting, not_known and fixed select the minions of a burn-down, with its package or advisory as the key.
            type: string
        - description: That row's key.
          explode: false
          in: query
          name: key
          schema:
            description: That row's key.
            type: string
        - description: Its longest-waiting update is at least this many days old. Only for the present.
          explode: false
          in: query
          name: age_from
          schema:
            description: Its longest-waiting update is at least this many days old. Only for the present.
            format: int64
            minimum: 0
            type: integer
        - description: That update is less than this many days old. Only for the present.
          explode: false
          in: query
          name: age_until
          schema:
            description: That update is less than this many days old. Only for the present.
            format: int64
            minimum: 0
            type: integer
        - description: This package is overdue on it. Only for the present.
          explode: false
          in: query
          name: package
          schema:
            description: This package is overdue on it. Only for the present.
            type: string
        - description: "With package: nothing else is wrong with it."
          explode: false
          in: query
          name: alone
          schema:
            description: "With package: nothing else is wrong with it."
            type: boolean
        - description: "Default: state, most urgent first."
          explode: false
          in: query
          name: sort
          schema:
            description: "Default: state, most urgent first."
            enum:
              - state
              - id
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceHostList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List minions as they stood on any day
      tags:
        - Compliance
  /api/compliance/hosts.csv:
    get:
      operationId: export-compliance-hosts-csv
      parameters:
        - description: "A date such as 2026-03-31. Default: today."
          explode: false
          in: query
          name: day
          schema:
            description: "A date such as 2026-03-31. Default: today."
            type: string
        - description: "A group's id, or -1 for the hosts in none. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the hosts in none. Default: everyone."
            format: int64
            type: integer
        - description: Also list what was fixed in this many days, ending with the day asked about.
          explode: false
          in: query
          name: fixed_days
          schema:
            default: 30
            description: Also list what was fixed in this many days, ending with the day asked about.
            format: int64
            type: integer
        - description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
          explode: false
          in: query
          name: brief
          schema:
            description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
            type: boolean
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: "Export compliance: Hosts CSV"
      tags:
        - Compliance
  /api/compliance/policies:
    get:
      operationId: list-policies
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CompliancePolicyList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the compliance policies in force
      tags:
        - Compliance
    post:
      operationId: create-policy
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CompliancePolicyDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CompliancePolicy"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Add a compliance policy
      tags:
        - Compliance
  /api/compliance/policies/{id}:
    delete:
      operationId: delete-policy
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: End a compliance policy, which past days keep
      tags:
        - Compliance
    get:
      operationId: get-policy
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CompliancePolicy"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a compliance policy
      tags:
        - Compliance
    put:
      operationId: update-policy
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CompliancePolicyDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CompliancePolicy"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Replace a compliance policy from now on
      tags:
        - Compliance
  /api/compliance/report:
    get:
      operationId: export-compliance-html
      parameters:
        - description: "A date such as 2026-03-31. Default: today."
          explode: false
          in: query
          name: day
          schema:
            description: "A date such as 2026-03-31. Default: today."
            type: string
        - description: "A group's id, or -1 for the hosts in none. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the hosts in none. Default: everyone."
            format: int64
            type: integer
        - description: Also list what was fixed in this many days, ending with the day asked about.
          explode: false
          in: query
          name: fixed_days
          schema:
            default: 30
            description: Also list what was fixed in this many days, ending with the day asked about.
            format: int64
            type: integer
        - description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
          explode: false
          in: query
          name: brief
          schema:
            description: "For the printable report: list only the overdue, unknown and exempt hosts, and no findings."
            type: boolean
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: "Export compliance: Printable report"
      tags:
        - Compliance
  /api/compliance/schedules:
    get:
      operationId: list-report-schedules
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ReportScheduleList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List scheduled reports
      tags:
        - Compliance
    post:
      operationId: create-report-schedule
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ReportScheduleDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ReportSchedule"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Schedule a report
      tags:
        - Compliance
  /api/compliance/schedules/{id}:
    delete:
      operationId: delete-report-schedule
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a scheduled report
      tags:
        - Compliance
    get:
      operationId: get-report-schedule
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ReportSchedule"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a scheduled report
      tags:
        - Compliance
    put:
      operationId: update-report-schedule
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ReportScheduleDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ReportSchedule"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Redefine a scheduled report, and own it
      tags:
        - Compliance
  /api/compliance/schedules/{id}/missed/{day}:
    delete:
      operationId: dismiss-report
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - in: path
          name: day
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Give up on a missed report
      tags:
        - Compliance
  /api/compliance/schedules/{id}/missed/{day}/send:
    post:
      operationId: resend-report
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - in: path
          name: day
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ReportSchedule"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Mail a missed report to the recipients that lack it
      tags:
        - Compliance
  /api/compliance/schedules/{id}/send:
    post:
      operationId: send-report
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ReportSchedule"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Mail a scheduled report on today, now
      tags:
        - Compliance
  /api/compliance/settings:
    get:
      operationId: get-compliance-settings
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceSettings"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the record's retention and time zone
      tags:
        - Compliance
    put:
      operationId: set-compliance-settings
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ComplianceSettings"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceSettings"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Set the record's retention and time zone
      tags:
        - Compliance
  /api/compliance/summary:
    get:
      operationId: get-compliance-summary
      parameters:
        - description: "The end of this day in the compliance time zone. Default: the present."
          explode: false
          in: query
          name: day
          schema:
            description: "The end of this day in the compliance time zone. Default: the present."
            examples:
              - "2026-03-31"
            type: string
        - description: "A group's id, or -1 for the minions in no group. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the minions in no group. Default: everyone."
            format: int64
            type: integer
        - description: group, os or, for the present only, grain:NAME.
          explode: false
          in: query
          name: by
          schema:
            default: group
            description: group, os or, for the present only, grain:NAME.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceSummary"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the compliance figures of any day
      tags:
        - Compliance
  /api/compliance/trend:
    get:
      operationId: get-compliance-trend
      parameters:
        - description: "A group's id, or -1 for the minions in no group. Default: everyone."
          explode: false
          in: query
          name: group
          schema:
            description: "A group's id, or -1 for the minions in no group. Default: everyone."
            format: int64
            type: integer
        - description: Counting today. Days before the record began are left out.
          explode: false
          in: query
          name: days
          schema:
            default: 30
            description: Counting today. Days before the record began are left out.
            format: int64
            maximum: 3660
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ComplianceTrend"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get each day's figures, and the time to patch
      tags:
        - Compliance
  /api/deleted-minions/{id}:
    get:
      operationId: get-deleted-minion
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/DeletedMinion"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get what was last known of a deleted minion
      tags:
        - Settings
  /api/exclusions:
    get:
      operationId: list-exclusions
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ExclusionList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List package exclusions
      tags:
        - Patching
    post:
      operationId: add-exclusion
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ExclusionRequest"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ExclusionID"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Exclude packages
      tags:
        - Patching
  /api/exclusions/preview:
    post:
      operationId: preview-exclusion
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PatternPreview"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PatternCoverage"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: See what an exclusion would match
      tags:
        - Patching
  /api/exclusions/{id}:
    delete:
      operationId: remove-exclusion
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - description: Also those of the same pattern that were added with it on other minions.
          explode: false
          in: query
          name: alike
          schema:
            description: Also those of the same pattern that were added with it on other minions.
            type: boolean
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Remove an exclusion
      tags:
        - Patching
  /api/freezes:
    get:
      operationId: list-freezes
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/FreezeList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List freezes that have not ended
      tags:
        - Calendar
    post:
      operationId: create-freeze
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FreezeDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Freeze"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Create a freeze
      tags:
        - Calendar
  /api/freezes/{id}:
    delete:
      operationId: delete-freeze
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Lift a freeze
      tags:
        - Calendar
    get:
      operationId: get-freeze
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Freeze"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a freeze
      tags:
        - Calendar
    put:
      operationId: update-freeze
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FreezeDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Freeze"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Redefine a freeze
      tags:
        - Calendar
  /api/groups:
    get:
      operationId: list-groups
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/GroupList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List groups
      tags:
        - Minions
    post:
      operationId: create-group
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/GroupDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Group"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Create a group
      tags:
        - Minions
  /api/groups/{id}:
    delete:
      operationId: delete-group
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a group
      tags:
        - Minions
    get:
      operationId: get-group
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Group"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a group
      tags:
        - Minions
    put:
      operationId: update-group
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/GroupDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Group"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Redefine a group
      tags:
        - Minions
  /api/groups/{id}/missing-grains:
    delete:
      operationId: accept-missing-grains
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Forget the last values of a group's missing grains
      tags:
        - Minions
  /api/holds:
    get:
      description: To hold or release packages, start a rollout with `hold` or `release`.
      operationId: list-holds
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Part of a minion's id, a package or a reason.
          explode: false
          in: query
          name: q
          schema:
            description: Part of a minion's id, a package or a reason.
            type: string
        - explode: false
          in: query
          name: minion
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/HoldList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the held packages
      tags:
        - Settings
  /api/job-counts:
    get:
      operationId: count-jobs
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: A search, as for the list of jobs.
          explode: false
          in: query
          name: q
          schema:
            description: A search, as for the list of jobs.
            type: string
        - explode: false
          in: query
          name: since
          schema:
            format: date-time
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobCounts"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Count jobs by outcome
      tags:
        - Jobs
  /api/jobs:
    get:
      operationId: list-jobs
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 50
            format: int64
            maximum: 500
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: List the master's job cache first.
          explode: false
          in: query
          name: live
          schema:
            description: List the master's job cache first.
            type: boolean
        - description: Words to find in the function, user, jid or target, or a whole minion id.
          explode: false
          in: query
          name: q
          schema:
            description: Words to find in the function, user, jid or target, or a whole minion id.
            type: string
        - explode: false
          in: query
          name: function
          schema:
            type: string
        - explode: false
          in: query
          name: user
          schema:
            type: string
        - description: Only this minion's jobs, each with the outcome that it had there.
          explode: false
          in: query
          name: minion
          schema:
            description: Only this minion's jobs, each with the outcome that it had there.
            type: string
        - explode: false
          in: query
          name: outcome
          schema:
            enum:
              - running
              - failed
              - unknown
              - succeeded
            type: string
        - description: The pollers' own calls are listed only for routine.
          explode: false
          in: query
          name: origin
          schema:
            description: The pollers' own calls are listed only for routine.
            enum:
              - run
              - salt
              - routine
            type: string
        - explode: false
          in: query
          name: since
          schema:
            format: date-time
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List jobs
      tags:
        - Jobs
  /api/jobs/activity:
    get:
      operationId: job-activity
      parameters:
        - explode: false
          in: query
          name: hours
          schema:
            default: 24
            format: int64
            maximum: 168
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobActivity"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Count jobs by the hour
      tags:
        - Jobs
  /api/jobs/{jid}:
    get:
      description: If a result is missing, the master is first asked for late ones.
      operationId: get-job
      parameters:
        - in: path
          name: jid
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Only this minion's result.
          explode: false
          in: query
          name: minion
          schema:
            description: Only this minion's result.
            type: string
        - description: Only the results of minions whose id has this text.
          explode: false
          in: query
          name: q
          schema:
            description: Only the results of minions whose id has this text.
            type: string
        - explode: false
          in: query
          name: outcome
          schema:
            enum:
              - running
              - failed
              - unknown
              - succeeded
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobDetail"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a job and its results
      tags:
        - Jobs
  /api/jobs/{jid}/call:
    get:
      operationId: get-job-call
      parameters:
        - in: path
          name: jid
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobCall"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a job's call, to run it again
      tags:
        - Jobs
  /api/jobs/{jid}/kill:
    post:
      operationId: kill-job
      parameters:
        - in: path
          name: jid
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "202":
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Kill a job; killing a package run can break the minion
      tags:
        - Jobs
  /api/key-actions:
    post:
      operationId: act-on-keys
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/KeyBulkAction"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/KeyResults"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Accept, reject or delete many keys
      tags:
        - Keys
  /api/keys:
    get:
      operationId: list-keys
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Text to find in the id or fingerprint.
          explode: false
          in: query
          name: q
          schema:
            description: Text to find in the id or fingerprint.
            type: string
        - explode: false
          in: query
          name: status
          schema:
            enum:
              - accepted
              - pending
              - rejected
              - denied
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/KeyList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List keys
      tags:
        - Keys
  /api/keys/{id}:
    delete:
      operationId: delete-key
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Needed only when the id has two keys.
          explode: false
          in: query
          name: bucket
          schema:
            description: Needed only when the id has two keys.
            enum:
              - accepted
              - pending
              - rejected
              - denied
            type: string
        - description: If given, the action is refused when the key has another.
          explode: false
          in: query
          name: fingerprint
          schema:
            description: If given, the action is refused when the key has another.
            type: string
        - description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
          explode: false
          in: query
          name: replaces
          schema:
            description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a key
      tags:
        - Keys
  /api/keys/{id}/accept:
    post:
      operationId: accept-key
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Needed only when the id has two keys.
          explode: false
          in: query
          name: bucket
          schema:
            description: Needed only when the id has two keys.
            enum:
              - accepted
              - pending
              - rejected
              - denied
            type: string
        - description: If given, the action is refused when the key has another.
          explode: false
          in: query
          name: fingerprint
          schema:
            description: If given, the action is refused when the key has another.
            type: string
        - description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
          explode: false
          in: query
          name: replaces
          schema:
            description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Accept a key
      tags:
        - Keys
  /api/keys/{id}/reject:
    post:
      operationId: reject-key
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Needed only when the id has two keys.
          explode: false
          in: query
          name: bucket
          schema:
            description: Needed only when the id has two keys.
            enum:
              - accepted
              - pending
              - rejected
              - denied
            type: string
        - description: If given, the action is refused when the key has another.
          explode: false
          in: query
          name: fingerprint
          schema:
            description: If given, the action is refused when the key has another.
            type: string
        - description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
          explode: false
          in: query
          name: replaces
          schema:
            description: "To delete or reject a key that endangers an accepted one: the fingerprint of that."
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Reject a key
      tags:
        - Keys
  /api/keys/{id}/replace:
    post:
      operationId: replace-key
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/KeyReplacementBody"
        required: true
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Replace an accepted key with the denied key of its id
      tags:
        - Keys
  /api/minion-counts:
    get:
      operationId: count-minions
      parameters:
        - description: A search, as for the list of minions.
          explode: false
          in: query
          name: q
          schema:
            description: A search, as for the list of minions.
            type: string
        - description: Only the accepted minions whose updates you may view.
          explode: false
          in: query
          name: patchable
          schema:
            description: Only the accepted minions whose updates you may view.
            type: boolean
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MinionCounts"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Count minions by status and by need
      tags:
        - Minions
  /api/minions:
    get:
      operationId: list-minions
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME.
          explode: false
          in: query
          name: q
          schema:
            description: Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME.
            type: string
        - explode: false
          in: query
          name: status
          schema:
            enum:
              - online
              - offline
              - pending
              - rejected
              - denied
            type: string
        - explode: false
          in: query
          name: need
          schema:
            enum:
              - updates
              - security
              - reboot
              - restart
              - attention
              - stale_lists
              - unknown
              - setup
              - clean
            type: string
        - description: A column, with a leading - for descending.
          explode: false
          in: query
          name: sort
          schema:
            description: A column, with a leading - for descending.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MinionList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List minions
      tags:
        - Minions
  /api/minions.csv:
    get:
      description: It has every minion that matches, whatever `limit` and `offset` say.
      operationId: export-minions
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME.
          explode: false
          in: query
          name: q
          schema:
            description: Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME.
            type: string
        - explode: false
          in: query
          name: status
          schema:
            enum:
              - online
              - offline
              - pending
              - rejected
              - denied
            type: string
        - explode: false
          in: query
          name: need
          schema:
            enum:
              - updates
              - security
              - reboot
              - restart
              - attention
              - stale_lists
              - unknown
              - setup
              - clean
            type: string
        - description: A column, with a leading - for descending.
          explode: false
          in: query
          name: sort
          schema:
            description: A column, with a leading - for descending.
            type: string
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Export minions as CSV
      tags:
        - Minions
  /api/minions/{id}:
    get:
      operationId: get-minion
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: With - in the path, the id. Needed only for . and ..
          explode: false
          in: query
          name: id
          schema:
            description: With - in the path, the id. Needed only for . and ..
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MinionDetail"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a minion with its grains
      tags:
        - Minions
  /api/minions/{id}/compliance:
    get:
      operationId: get-minion-compliance
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Leave dry runs out.
          explode: false
          in: query
          name: real_only
          schema:
            description: Leave dry runs out.
            type: boolean
        - explode: false
          in: query
          name: limit
          schema:
            default: 30
            format: int64
            maximum: 200
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/StateRunTrend"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the trend of a minion's state runs, and its patch status
      tags:
        - Minions
  /api/minions/{id}/packages:
    get:
      operationId: get-inventory
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MinionInventory"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List a minion's installed packages
      tags:
        - Minions
  /api/minions/{id}/runs:
    get:
      operationId: list-minion-runs
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Leave dry runs out.
          explode: false
          in: query
          name: real_only
          schema:
            description: Leave dry runs out.
            type: boolean
        - explode: false
          in: query
          name: limit
          schema:
            default: 20
            format: int64
            maximum: 200
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/StateRunList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List a minion's state runs
      tags:
        - Minions
  /api/minions/{id}/vulnerabilities:
    get:
      description: It has a row for each vulnerability and installed package.
      operationId: list-minion-vulnerabilities
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Part of an id or of a package's name, or an advisory's whole id.
          explode: false
          in: query
          name: q
          schema:
            description: Part of an id or of a package's name, or an advisory's whole id.
            type: string
        - description: fixable is any but no_fix.
          explode: false
          in: query
          name: state
          schema:
            description: fixable is any but no_fix.
            enum:
              - fix_available
              - not_offered
              - needs_restart
              - no_fix
              - fixable
            type: string
        - description: The least.
          explode: false
          in: query
          name: severity
          schema:
            description: The least.
            enum:
              - low
              - moderate
              - important
              - critical
            type: string
        - description: Only those that are known to be exploited.
          explode: false
          in: query
          name: exploited
          schema:
            description: Only those that are known to be exploited.
            type: boolean
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MinionVulnerabilities"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List a minion's vulnerabilities
      tags:
        - Vulnerabilities
  /api/mirrors:
    get:
      operationId: list-mirrors
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MirrorList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the mirrors that carry fixes
      tags:
        - Settings
    post:
      operationId: add-mirror
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewMirror"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MirrorID"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: State that a mirror carries fixes
      tags:
        - Settings
  /api/mirrors/{id}:
    delete:
      operationId: remove-mirror
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Withdraw the statement about a mirror
      tags:
        - Settings
  /api/notifications/deliveries:
    get:
      operationId: list-deliveries
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/DeliveryList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List recent deliveries
      tags:
        - Notifications
  /api/notifications/destinations:
    get:
      operationId: list-destinations
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/DestinationList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the destinations of notifications
      tags:
        - Notifications
    post:
      operationId: create-destination
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/DestinationDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Destination"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Add a destination
      tags:
        - Notifications
  /api/notifications/destinations/{id}:
    delete:
      operationId: delete-destination
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Delete it even if scheduled reports are mailed through it, which then stop. Otherwise that is a 409 that names them.
          explode: false
          in: query
          name: stop_reports
          schema:
            description: Delete it even if scheduled reports are mailed through it, which then stop. Otherwise that is a 409 that names them.
            type: boolean
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a destination
      tags:
        - Notifications
    get:
      operationId: get-destination
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Destination"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Show a destination
      tags:
        - Notifications
    put:
      operationId: update-destination
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/DestinationDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Destination"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Change a destination
      tags:
        - Notifications
  /api/notifications/destinations/{id}/test:
    post:
      operationId: test-destination
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Send a test message and wait for the result
      tags:
        - Notifications
  /api/onboardings:
    get:
      operationId: list-onboardings
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/OnboardingList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the lists of expected hosts
      tags:
        - Keys
    post:
      description: The whole body is a text, CSV or xlsx file of up to 16 MiB, with an id and optionally a fingerprint on each row.
      operationId: create-onboarding
      parameters:
        - description: Needed only when there are several masters.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when there are several masters.
            type: string
        - explode: false
          in: query
          name: name
          schema:
            type: string
      requestBody:
        content:
          application/octet-stream:
            schema:
              contentMediaType: application/octet-stream
              format: binary
              type: string
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/OnboardingReview"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Upload a list of expected hosts
      tags:
        - Keys
  /api/onboardings/{id}:
    delete:
      operationId: discard-onboarding
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Discard a list
      tags:
        - Keys
    get:
      operationId: get-onboarding
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - explode: false
          in: query
          name: q
          schema:
            type: string
        - explode: false
          in: query
          name: verdict
          schema:
            enum:
              - wrong_fingerprint
              - blocked
              - unexpected
              - unverified
              - match
              - not_seen
              - accepted
            type: string
        - explode: false
          in: query
          name: stage
          schema:
            enum:
              - waiting
              - answered
              - needs_setup
              - setting_up
              - scanned
              - scan_failed
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/OnboardingReview"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Compare a list with the master's keys
      tags:
        - Keys
  /api/onboardings/{id}/accept:
    post:
      operationId: accept-onboarding
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/OnboardingAcceptanceBody"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/KeyResults"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Accept a list's matches
      tags:
        - Keys
  /api/onboardings/{id}/setup:
    post:
      operationId: set-up-onboarding
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/OnboardingSetup"
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Set up a list's accepted hosts that need it
      tags:
        - Keys
  /api/package-targets:
    get:
      operationId: list-package-targets
      parameters:
        - description: A package's exact name.
          explode: false
          in: query
          name: name
          schema:
            description: A package's exact name.
            type: string
        - description: Part of a package's or source package's name, or a whole advisory or CVE id.
          explode: false
          in: query
          name: q
          schema:
            description: Part of a package's or source package's name, or a whole advisory or CVE id.
            type: string
        - description: Only where exactly this version is installed.
          explode: false
          in: query
          name: version
          schema:
            description: Only where exactly this version is installed.
            type: string
        - description: Only where an older version is installed, by dpkg's or rpm's rules.
          explode: false
          in: query
          name: older
          schema:
            description: Only where an older version is installed, by dpkg's or rpm's rules.
            type: string
        - description: The last three are for one package's minions.
          explode: false
          in: query
          name: show
          schema:
            description: The last three are for one package's minions.
            enum:
              - pending
              - security
              - not_fixed
              - not_known
              - fixed
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PackageTargets"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List every minion on which a search finds an update pending
      tags:
        - Packages
  /api/packages:
    get:
      operationId: list-packages
      parameters:
        - description: Part of a package's or source package's name, or a whole advisory or CVE id.
          explode: false
          in: query
          name: q
          schema:
            description: Part of a package's or source package's name, or a whole advisory or CVE id.
            type: string
        - description: Only where exactly this version is installed.
          explode: false
          in: query
          name: version
          schema:
            description: Only where exactly this version is installed.
            type: string
        - description: Only where an older version is installed, by dpkg's or rpm's rules.
          explode: false
          in: query
          name: older
          schema:
            description: Only where an older version is installed, by dpkg's or rpm's rules.
            type: string
        - description: The last three are for one package's minions.
          explode: false
          in: query
          name: show
          schema:
            description: The last three are for one package's minions.
            enum:
              - pending
              - security
              - not_fixed
              - not_known
              - fixed
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: name, minions, pending or security, with a leading - for descending.
          explode: false
          in: query
          name: sort
          schema:
            description: name, minions, pending or security, with a leading - for descending.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PackageList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List packages
      tags:
        - Packages
  /api/packages/{name}:
    get:
      operationId: get-package
      parameters:
        - in: path
          name: name
          required: true
          schema:
            type: string
        - description: Part of a package's or source package's name, or a whole advisory or CVE id.
          explode: false
          in: query
          name: q
          schema:
            description: Part of a package's or source package's name, or a whole advisory or CVE id.
            type: string
        - description: Only where exactly this version is installed.
          explode: false
          in: query
          name: version
          schema:
            description: Only where exactly this version is installed.
            type: string
        - description: Only where an older version is installed, by dpkg's or rpm's rules.
          explode: false
          in: query
          name: older
          schema:
            description: Only where an older version is installed, by dpkg's or rpm's rules.
            type: string
        - description: The last three are for one package's minions.
          explode: false
          in: query
          name: show
          schema:
            description: The last three are for one package's minions.
            enum:
              - pending
              - security
              - not_fixed
              - not_known
              - fixed
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PackageDetail"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a package's versions and minions
      tags:
        - Packages
  /api/patches:
    get:
      operationId: list-patches
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME.
          explode: false
          in: query
          name: q
          schema:
            description: Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME.
            type: string
        - explode: false
          in: query
          name: status
          schema:
            enum:
              - online
              - offline
              - pending
              - rejected
              - denied
            type: string
        - explode: false
          in: query
          name: need
          schema:
            enum:
              - updates
              - security
              - reboot
              - restart
              - attention
              - stale_lists
              - unknown
              - setup
              - clean
            type: string
        - description: A column, with a leading - for descending.
          explode: false
          in: query
          name: sort
          schema:
            description: A column, with a leading - for descending.
            type: string
        - explode: false
          in: query
          name: refresh
          schema:
            enum:
              - failed
            type: string
        - description: Only those that use the repository with this id.
          explode: false
          in: query
          name: repository
          schema:
            description: Only those that use the repository with this id.
            type: string
        - description: Only those on which that repository fails.
          explode: false
          in: query
          name: failing
          schema:
            description: Only those on which that repository fails.
            type: boolean
        - description: Only those that run this release, as /api/repositories names it.
          explode: false
          in: query
          name: release
          schema:
            description: Only those that run this release, as /api/repositories names it.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PatchList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the patch status of accepted minions
      tags:
        - Patching
  /api/patches/{id}:
    get:
      operationId: get-patches
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PatchStatus"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a minion's patch status
      tags:
        - Patching
  /api/permissions:
    get:
      operationId: list-rights
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RightList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the rights that permissions can grant
      tags:
        - Access
  /api/permissions/preview:
    post:
      operationId: preview-permissions
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RolePermissions"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PermissionPreview"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: See what permissions would match
      tags:
        - Access
  /api/presets:
    get:
      operationId: list-presets
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PresetList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the presets for rollouts
      tags:
        - Rollouts
    post:
      description: Use it with `preset_id` when you start a dry run.
      operationId: create-preset
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PresetDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Preset"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Save a preset
      tags:
        - Rollouts
  /api/presets/{id}:
    delete:
      operationId: delete-preset
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a preset
      tags:
        - Rollouts
    get:
      operationId: get-preset
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Preset"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a preset
      tags:
        - Rollouts
    put:
      operationId: update-preset
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PresetDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Preset"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Change a preset
      tags:
        - Rollouts
  /api/recurrences:
    get:
      operationId: list-recurrences
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RecurrenceList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List recurring rollouts
      tags:
        - Calendar
    post:
      operationId: create-recurrence
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RecurrenceDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Create a recurring rollout
      tags:
        - Calendar
  /api/recurrences/{id}:
    delete:
      operationId: delete-recurrence
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a recurring rollout
      tags:
        - Calendar
    get:
      operationId: get-recurrence
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a recurring rollout
      tags:
        - Calendar
    put:
      operationId: update-recurrence
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RecurrenceDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Redefine a recurring rollout, and own it
      tags:
        - Calendar
  /api/recurrences/{id}/approve:
    post:
      operationId: approve-recurrence
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/StandingTerms"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Give a recurring rollout a standing approval
      tags:
        - Calendar
  /api/recurrences/{id}/cycle:
    get:
      operationId: get-cycle
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Cycle"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the rings that a recurring rollout is one of
      tags:
        - Calendar
  /api/recurrences/{id}/pause:
    post:
      operationId: pause-recurrence
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Pause a recurring rollout
      tags:
        - Calendar
  /api/recurrences/{id}/resume:
    post:
      operationId: resume-recurrence
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Resume a recurring rollout, and own it
      tags:
        - Calendar
  /api/recurrences/{id}/revoke:
    post:
      operationId: revoke-recurrence
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Recurrence"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Revoke a standing approval
      tags:
        - Calendar
  /api/refreshes:
    post:
      operationId: refresh-lists
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Selection"
        required: true
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/StartedState"
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Refresh minions' package lists
      tags:
        - Patching
  /api/repositories:
    get:
      operationId: list-repositories
      parameters:
        - description: Part of an id, a name or an address.
          explode: false
          in: query
          name: q
          schema:
            description: Part of an id, a name or an address.
            type: string
        - explode: false
          in: query
          name: show
          schema:
            enum:
              - failing
              - expiring
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RepositoryList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the fleet's repositories, and the releases that end
      tags:
        - Settings
  /api/roles:
    get:
      operationId: list-roles
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RoleList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List roles
      tags:
        - Access
    post:
      operationId: create-role
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewRole"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Role"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Create a custom role
      tags:
        - Access
  /api/roles/{name}:
    delete:
      operationId: delete-role
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: name
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a custom role that is not in use
      tags:
        - Access
    get:
      operationId: get-role
      parameters:
        - in: path
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Role"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a role
      tags:
        - Access
    put:
      operationId: update-role
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: name
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RoleContent"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Role"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Replace a custom role
      tags:
        - Access
  /api/roles/{name}/second-factor:
    post:
      operationId: require-second-factor
      parameters:
        - in: path
          name: name
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FactorRequirement"
        required: true
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Say whether a role's local users need a second factor
      tags:
        - Access
  /api/rollouts:
    get:
      operationId: list-rollouts
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: A number, or part of a name or change reference.
          explode: false
          in: query
          name: q
          schema:
            description: A number, or part of a name or change reference.
            type: string
        - description: Only those that wait for something that you can do.
          explode: false
          in: query
          name: needs_me
          schema:
            description: Only those that wait for something that you can do.
            type: boolean
        - description: Only those that are unfinished, or have a minion that is not settled.
          explode: false
          in: query
          name: open
          schema:
            description: Only those that are unfinished, or have a minion that is not settled.
            type: boolean
        - description: Only those that include this minion.
          explode: false
          in: query
          name: minion
          schema:
            description: Only those that include this minion.
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RolloutList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List rollouts
      tags:
        - Rollouts
    post:
      description: It changes no minion. Get the rollout until its status is no longer `planning`, and read the plan in its minions' `changes`.
      operationId: create-rollout
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
          in: header
          name: Idempotency-Key
          schema:
            description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
            maxLength: 255
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewRollout"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: Created
          headers:
            Idempotent-Replayed:
              schema:
                description: "With an Idempotency-Key: true if an earlier request had the effect, else false."
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Start a dry run
      tags:
        - Rollouts
  /api/rollouts/{id}:
    get:
      operationId: get-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a rollout
      tags:
        - Rollouts
  /api/rollouts/{id}/apply:
    post:
      description: The plan is applied at once, after its approval, or in its window. It needs `change_reference` and `confirm_real_apply`. A refusal has the code `guard_refused`, and its `guards` names every guard that refused.
      operationId: apply-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
          in: header
          name: Idempotency-Key
          schema:
            description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
            maxLength: 255
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Confirmation"
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: Accepted
          headers:
            Idempotent-Replayed:
              schema:
                description: "With an Idempotency-Key: true if an earlier request had the effect, else false."
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Confirm a plan
      tags:
        - Rollouts
  /api/rollouts/{id}/approve:
    post:
      operationId: approve-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Approval"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Approve a confirmed plan
      tags:
        - Rollouts
  /api/rollouts/{id}/cancel:
    post:
      operationId: cancel-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Skip every minion that has not started
      tags:
        - Rollouts
  /api/rollouts/{id}/decline:
    post:
      operationId: decline-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Reason"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Decline a confirmed plan
      tags:
        - Rollouts
  /api/rollouts/{id}/exclude:
    post:
      description: It needs `downgrade:patch`. The exclusions hold on the earlier rollout's minions, and only for those versions.
      operationId: exclude-abandoned
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/VersionsToExclude"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Exclude the versions that a rollout goes back from
      tags:
        - Rollouts
  /api/rollouts/{id}/go-back:
    post:
      description: It needs `downgrade:patch`. The new rollout's minions have in `left` what can no longer be had. A downgrade does not undo changes to data.
      operationId: go-back
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
          in: header
          name: Idempotency-Key
          schema:
            description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
            maxLength: 255
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/GoingBack"
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: Created
          headers:
            Idempotent-Replayed:
              schema:
                description: "With an Idempotency-Key: true if an earlier request had the effect, else false."
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Plan the versions that a rollout replaced
      tags:
        - Rollouts
  /api/rollouts/{id}/minions/{minion}:
    delete:
      operationId: drop-rollout-minion
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - in: path
          name: minion
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Leave a minion out of a plan
      tags:
        - Rollouts
  /api/rollouts/{id}/minions/{minion}/log:
    get:
      description: Secrets are masked, and a long log lacks its middle. That of a failed minion is stored; any other is read from the minion.
      operationId: get-rollout-log
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - in: path
          name: minion
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Read what a minion's package manager printed, as text
      tags:
        - Rollouts
  /api/rollouts/{id}/minions/{minion}/settle:
    post:
      operationId: settle-rollout-minion
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - in: path
          name: minion
          required: true
          schema:
            type: string
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Settlement"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Settle a minion by hand
      tags:
        - Rollouts
  /api/rollouts/{id}/override:
    post:
      operationId: override-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Reason"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Ignore windows and freezes
      tags:
        - Rollouts
  /api/rollouts/{id}/pause:
    post:
      operationId: pause-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Start no more minions for now
      tags:
        - Rollouts
  /api/rollouts/{id}/preview:
    post:
      description: It changes nothing.
      operationId: preview-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RolloutPreview"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RolloutPace"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: See the pace that some options give a plan
      tags:
        - Rollouts
  /api/rollouts/{id}/promote:
    post:
      description: The new rollout installs only versions that succeeded on the same release and architecture. Its minions' `left` has what was never tested.
      operationId: promote-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
        - description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
          in: header
          name: Idempotency-Key
          schema:
            description: Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect.
            maxLength: 255
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewPromotion"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: Created
          headers:
            Idempotent-Replayed:
              schema:
                description: "With an Idempotency-Key: true if an earlier request had the effect, else false."
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Plan what succeeded in a finished rollout for other minions
      tags:
        - Rollouts
  /api/rollouts/{id}/reboots:
    post:
      operationId: plan-rollout-reboots
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Plan the reboots that a finished rollout left
      tags:
        - Rollouts
  /api/rollouts/{id}/replan:
    post:
      operationId: replan-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Replanning"
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Make a new plan for what is undone
      tags:
        - Rollouts
  /api/rollouts/{id}/report.csv:
    get:
      operationId: export-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Export a rollout's report as CSV
      tags:
        - Rollouts
  /api/rollouts/{id}/resume:
    post:
      operationId: resume-rollout
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rollout"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Accept the failures so far and go on
      tags:
        - Rollouts
  /api/run:
    post:
      operationId: run-call
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CallRequest"
        required: true
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/StartedJob"
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Run a call as a job
      tags:
        - Jobs
  /api/run/preview:
    post:
      operationId: preview-call
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CallDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CallPreview"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Say what a call would do
      tags:
        - Jobs
  /api/run/saved:
    get:
      operationId: list-saved-commands
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SavedCommandList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List saved commands
      tags:
        - Jobs
    post:
      operationId: save-command
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewSavedCommand"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SavedCommand"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Save a command
      tags:
        - Jobs
  /api/run/saved/{id}:
    delete:
      operationId: delete-saved-command
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a saved command
      tags:
        - Jobs
  /api/scans:
    post:
      operationId: request-scan
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Selection"
        required: true
      responses:
        "202":
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Scan minions now
      tags:
        - Patching
  /api/search:
    get:
      operationId: search
      parameters:
        - description: A minion search, a key's fingerprint, part of a group's or package's name, an advisory or CVE, a rollout's number or change reference, or a jid.
          explode: false
          in: query
          name: q
          schema:
            description: A minion search, a key's fingerprint, part of a group's or package's name, an advisory or CVE, a rollout's number or change reference, or a jid.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SearchResults"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Find minions, groups, keys, packages, vulnerabilities, rollouts and jobs
      tags:
        - Minions
  /api/settings/approvals:
    get:
      operationId: get-approval-policy
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Policy"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the approval policy
      tags:
        - Settings
    put:
      operationId: set-approval-policy
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Policy"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Policy"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Set the approval policy
      tags:
        - Settings
  /api/settings/approvals/check:
    get:
      operationId: get-change-check
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ChangeCheck"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the check of change references
      tags:
        - Settings
    put:
      operationId: set-change-check
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ChangeCheckDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ChangeCheck"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Set the check of change references
      tags:
        - Settings
  /api/settings/approvals/check/test:
    post:
      description: It uses the saved settings, even while the check is off.
      operationId: test-change-check
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ChangeCheckReference"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ChangeCheckVerdict"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Try the check of change references
      tags:
        - Settings
  /api/settings/feeds:
    get:
      operationId: list-feeds
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/FeedSettings"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Show how the advisory feeds stand
      tags:
        - Settings
  /api/settings/feeds/check:
    post:
      operationId: check-feeds
      parameters:
        - description: Take a feed that was refused for having shrunk.
          explode: false
          in: query
          name: accept_smaller
          schema:
            description: Take a feed that was refused for having shrunk.
            type: boolean
      responses:
        "202":
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Check the feeds now
      tags:
        - Settings
  /api/settings/feeds/effect:
    get:
      description: Only while they are on trial. It judges every minion.
      operationId: get-feed-effect
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/FeedEffect"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Show what turning the feeds on would change
      tags:
        - Settings
  /api/settings/feeds/get:
    post:
      description: Feeds that were off go on trial.
      operationId: get-advisories
      responses:
        "202":
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "409":
          $ref: "#/components/responses/Conflict"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Allow the public feeds, and fetch them
      tags:
        - Settings
  /api/settings/feeds/use:
    post:
      description: This allows no public address. Turning them off takes back those that were allowed.
      operationId: set-feed-use
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FeedUse"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/FeedSettings"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Turn the feeds on or off, or put them on trial
      tags:
        - Settings
  /api/settings/jobs:
    get:
      operationId: get-job-retention
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobRetention"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the retention of jobs
      tags:
        - Settings
    put:
      operationId: set-job-retention
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/JobRetention"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobRetention"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Set the retention of jobs
      tags:
        - Settings
  /api/settings/patching:
    get:
      operationId: get-patch-settings
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PatchSettings"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the patching settings
      tags:
        - Settings
    put:
      operationId: set-patch-settings
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PatchSettingsChange"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PatchSettings"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Change the patching settings
      tags:
        - Settings
  /api/settings/pollers:
    get:
      operationId: get-pollers
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PollerSettings"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Show the pollers' cadences and last runs
      tags:
        - Settings
    put:
      operationId: set-cadences
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CadenceChange"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PollerSettings"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Change the pollers' cadences
      tags:
        - Settings
  /api/settings/pollers/{name}/run:
    post:
      operationId: run-poller
      parameters:
        - description: Without it, every master.
          explode: false
          in: query
          name: master
          schema:
            description: Without it, every master.
            type: string
        - in: path
          name: name
          required: true
          schema:
            type: string
      responses:
        "202":
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Run a poller now
      tags:
        - Settings
  /api/settings/reboots:
    get:
      operationId: get-reboot-rules
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RebootRules"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the groups that are never rebooted
      tags:
        - Settings
    put:
      operationId: set-reboot-rules
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RebootRules"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RebootRules"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Set the groups that are never rebooted
      tags:
        - Settings
  /api/settings/restarts:
    get:
      operationId: get-restart-rules
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RestartRules"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get the units that are never restarted
      tags:
        - Settings
    put:
      operationId: set-restart-rules
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RestartRules"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RestartRules"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Change the units that are never restarted
      tags:
        - Settings
  /api/settings/salt:
    get:
      operationId: get-salt
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SaltSettings"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Show the masters and their latest checks
      tags:
        - Settings
  /api/settings/salt/check:
    post:
      operationId: check-salt
      parameters:
        - description: Without it, every master.
          explode: false
          in: query
          name: master
          schema:
            description: Without it, every master.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SaltSettings"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Check the masters and wait for the result
      tags:
        - Settings
  /api/setups:
    post:
      operationId: set-up
      parameters:
        - description: Needed only when several masters know the id.
          explode: false
          in: query
          name: master
          schema:
            description: Needed only when several masters know the id.
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Selection"
        required: true
      responses:
        "202":
          description: Accepted
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Send minions Saltern's modules
      tags:
        - Patching
  /api/users:
    get:
      operationId: list-users
      parameters:
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: Text to find in the names or roles.
          explode: false
          in: query
          name: q
          schema:
            description: Text to find in the names or roles.
            maxLength: 200
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AccountList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List users
      tags:
        - Access
    post:
      operationId: create-user
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewAccount"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CreatedAccount"
          description: Created
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Create a local user with a temporary password
      tags:
        - Access
  /api/users/{username}:
    get:
      operationId: get-user
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Account"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a user
      tags:
        - Access
    patch:
      operationId: update-user
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: username
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/AccountChange"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Account"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Rename, disable or enable a user, or set their roles
      tags:
        - Access
  /api/users/{username}/permissions:
    get:
      operationId: get-effective-permissions
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/EffectivePermissions"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get your effective permissions, or those of a user you manage
      tags:
        - Access
  /api/users/{username}/reset-password:
    post:
      operationId: reset-password
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PasswordReset"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TemporaryPassword"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Give a user a temporary password, and end their sessions and tokens
      tags:
        - Access
  /api/users/{username}/reset-second-factor:
    post:
      operationId: reset-second-factor
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Take away a user's second factor, and end their sessions
      tags:
        - Access
  /api/users/{username}/sessions:
    delete:
      operationId: revoke-sessions
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: End all of a user's sessions but the caller's own
      tags:
        - Access
    get:
      operationId: list-sessions
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SessionList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List your sessions, or those of a user you manage
      tags:
        - Access
  /api/users/{username}/sessions/{id}:
    delete:
      operationId: revoke-session
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: End a session
      tags:
        - Access
  /api/users/{username}/tokens:
    get:
      operationId: list-tokens
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TokenList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List your API tokens, or those of a user you manage
      tags:
        - Access
  /api/users/{username}/tokens/{id}:
    delete:
      operationId: revoke-token
      parameters:
        - in: path
          name: username
          required: true
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Revoke an API token and those made with it
      tags:
        - Access
  /api/vulnerabilities:
    get:
      operationId: list-vulnerabilities
      parameters:
        - description: Part of an id or of a package's name, or an advisory's whole id.
          explode: false
          in: query
          name: q
          schema:
            description: Part of an id or of a package's name, or an advisory's whole id.
            type: string
        - description: fixable is any but no_fix.
          explode: false
          in: query
          name: state
          schema:
            description: fixable is any but no_fix.
            enum:
              - fix_available
              - not_offered
              - needs_restart
              - no_fix
              - fixable
            type: string
        - description: The least.
          explode: false
          in: query
          name: severity
          schema:
            description: The least.
            enum:
              - low
              - moderate
              - important
              - critical
            type: string
        - description: Only those that are known to be exploited.
          explode: false
          in: query
          name: exploited
          schema:
            description: Only those that are known to be exploited.
            type: boolean
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: A minion search, such as group:Production.
          explode: false
          in: query
          name: minions
          schema:
            description: A minion search, such as group:Production.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VulnerabilityList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the minions' vulnerabilities
      tags:
        - Vulnerabilities
  /api/vulnerabilities.csv:
    get:
      description: It has every row that matches, whatever `limit` and `offset` say.
      operationId: export-vulnerabilities
      parameters:
        - description: Part of an id or of a package's name, or an advisory's whole id.
          explode: false
          in: query
          name: q
          schema:
            description: Part of an id or of a package's name, or an advisory's whole id.
            type: string
        - description: fixable is any but no_fix.
          explode: false
          in: query
          name: state
          schema:
            description: fixable is any but no_fix.
            enum:
              - fix_available
              - not_offered
              - needs_restart
              - no_fix
              - fixable
            type: string
        - description: The least.
          explode: false
          in: query
          name: severity
          schema:
            description: The least.
            enum:
              - low
              - moderate
              - important
              - critical
            type: string
        - description: Only those that are known to be exploited.
          explode: false
          in: query
          name: exploited
          schema:
            description: Only those that are known to be exploited.
            type: boolean
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
        - description: A minion search, such as group:Production.
          explode: false
          in: query
          name: minions
          schema:
            description: A minion search, such as group:Production.
            type: string
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Export vulnerabilities as CSV
      tags:
        - Vulnerabilities
  /api/vulnerabilities/not-known:
    get:
      operationId: list-unknown-minions
      parameters:
        - explode: false
          in: query
          name: reason
          schema:
            type: string
        - description: A minion search, such as group:Production.
          explode: false
          in: query
          name: minions
          schema:
            description: A minion search, such as group:Production.
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/UnknownMinionList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List the minions whose vulnerabilities are not all known
      tags:
        - Vulnerabilities
  /api/vulnerabilities/{id}:
    get:
      operationId: get-vulnerability
      parameters:
        - description: A CVE or an advisory, in any case.
          in: path
          name: id
          required: true
          schema:
            description: A CVE or an advisory, in any case.
            type: string
        - description: Without it, every affected minion.
          explode: false
          in: query
          name: state
          schema:
            description: Without it, every affected minion.
            enum:
              - fix_available
              - not_offered
              - needs_restart
              - no_fix
              - not_known
              - not_affected
            type: string
        - description: A minion search, such as group:Production.
          explode: false
          in: query
          name: minions
          schema:
            description: A minion search, such as group:Production.
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VulnerabilityDetail"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a vulnerability or an advisory, with its minions
      tags:
        - Vulnerabilities
  /api/vulnerabilities/{id}/minions.csv:
    get:
      description: It has every row that matches, whatever `limit` and `offset` say.
      operationId: export-vulnerable-minions
      parameters:
        - description: A CVE or an advisory, in any case.
          in: path
          name: id
          required: true
          schema:
            description: A CVE or an advisory, in any case.
            type: string
        - description: Without it, every affected minion.
          explode: false
          in: query
          name: state
          schema:
            description: Without it, every affected minion.
            enum:
              - fix_available
              - not_offered
              - needs_restart
              - no_fix
              - not_known
              - not_affected
            type: string
        - description: A minion search, such as group:Production.
          explode: false
          in: query
          name: minions
          schema:
            description: A minion search, such as group:Production.
            type: string
        - description: The most rows to return. Without it, all are.
          explode: false
          in: query
          name: limit
          schema:
            description: The most rows to return. Without it, all are.
            format: int64
            minimum: 1
            type: integer
        - explode: false
          in: query
          name: offset
          schema:
            format: int64
            minimum: 0
            type: integer
      responses:
        "200":
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Export a vulnerability's minions as CSV
      tags:
        - Vulnerabilities
  /api/windows:
    get:
      operationId: list-windows
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WindowList"
          description: OK
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: List maintenance windows
      tags:
        - Calendar
    post:
      operationId: create-window
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/WindowDraft"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Window"
          description: Created
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Create a window
      tags:
        - Calendar
  /api/windows/{id}:
    delete:
      operationId: delete-window
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "204":
          description: No Content
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Delete a window
      tags:
        - Calendar
    get:
      operationId: get-window
      parameters:
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Window"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Get a window
      tags:
        - Calendar
    put:
      operationId: update-window
      parameters:
        - description: The ETag that you read. If the thing has changed since, nothing is done.
          in: header
          name: If-Match
          schema:
            type: string
        - in: path
          name: id
          required: true
          schema:
            format: int64
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/WindowDraft"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Window"
          description: OK
          headers:
            ETag:
              schema:
                description: For If-Match. It covers the fields that can be edited.
                type: string
        "401":
          $ref: "#/components/responses/Unauthorized"
        "403":
          $ref: "#/components/responses/Forbidden"
        "404":
          $ref: "#/components/responses/NotFound"
        "408":
          $ref: "#/components/responses/RequestTimeout"
        "409":
          $ref: "#/components/responses/Conflict"
        "412":
          $ref: "#/components/responses/PreconditionFailed"
        "413":
          $ref: "#/components/responses/RequestEntityTooLarge"
        "422":
          $ref: "#/components/responses/UnprocessableEntity"
        default:
          $ref: "#/components/responses/Failure"
      security:
        - token: []
        - session: []
      summary: Redefine a window
      tags:
        - Calendar
tags:
  - description: Plan, confirm, approve and steer patching. Nothing is installed before a dry run has been confirmed.
    name: Rollouts
  - description: What each minion needs, and the scans that find out. A minion whose scan is not ok has null figures.
    name: Patching
  - description: Installed and pending packages across the fleet.
    name: Packages
  - description: What the vendors' advisories say of the installed packages. A minion that cannot be matched is counted as not known.
    name: Vulnerabilities
  - description: Deadlines for updates, exemptions and evidence.
    name: Compliance
  - description: The stored view of the fleet, and its groups.
    name: Minions
  - description: Minion keys and lists of expected hosts. Each action is read back from the master.
    name: Keys
  - description: Maintenance windows, freezes and recurring rollouts.
    name: Calendar
  - description: Salt's job history, and ad hoc calls.
    name: Jobs
  - description: Who did what, and how it ended.
    name: Audit
  - description: Your own session, password and tokens.
    name: Sign-in
  - description: Users, roles and permissions.
    name: Access
  - description: Where mail and webhooks go, and what was sent.
    name: Notifications
  - description: What admins change while the console runs.
    name: Settings
