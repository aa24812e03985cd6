"""The vocabulary and patterns of the sentence parser, which decides in what order they are tried.

Each alternative is a regular expression, matched whatever the case. Unless a comment says otherwise, it is matched
from the start of a sentence that has single spaces, straight quotes and no final stop.
"""

import re

from coop_substrate.formats.names import NAME


def _either(*alternatives: str) -> str:
    return f"(?:{'|'.join(alternatives)})"


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile(_either(*alternatives), re.IGNORECASE | re.DOTALL)


def _starts(*alternatives: str) -> re.Pattern[str]:
    """Compile a pattern for the start of a text. A match must end at the end of a word."""
    return _pattern(rf"{_either(*alternatives)}(?![\w'-])")


def _whole(*alternatives: str) -> re.Pattern[str]:
    """Compile a pattern that must match the whole text."""
    return _pattern(rf"{_either(*alternatives)}\Z")


def _anywhere(*alternatives: str) -> re.Pattern[str]:
    """Compile a pattern that matches whole words anywhere, for `search`."""
    return _pattern(rf"\b{_either(*alternatives)}\b")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Small talk

_HELLO = _either("hi|hello|hey|yo|howdy|hiya|greetings", "(?:good ?)?(?:morning|afternoon|evening|night)")
_THANK_YOU = "(?:many )?(?:thanks|thank you|thx|ty|cheers)"
_FINE = "(?:ok|okay|k|alright|great|good|nice|cool|perfect|excellent|awesome|brilliant|lovely|got it|noted|lol|wow)"
_PRAISE = "(?:(?:good|great|nice|excellent) (?:job|work|one|stuff)|well done|much appreciated|(?:sounds|looks) good)"
_YES_OR_NO = "(?:yes|yeah|yep|yup|sure|no|nope|nah|go ahead|go for it|do it|approved|correct|agreed)"
_NOTHING_MORE = r"(?!.{0,60}\b(?:but|and|please|can you|could you|next)\b)"
_OVERSEER = "@?(?:quartermaster|qm)"

GREETING = _whole(
    rf"{_HELLO}(?: (?:there|all|everyone|team|again))?(?:,? {_OVERSEER})?",
    "bye|goodbye|see you(?: later| tomorrow)?",
    "how are you(?: doing| today)?|are you there|ping|test",
    r"(?:merry|happy) \w+(?: year)?|welcome(?: aboard| back)?",
    r"have a (?:good|great|nice|lovely) \w+",
)
THANKS = _whole(
    rf"(?:{_FINE}[,.! ]+)*{_THANK_YOU}\b{_NOTHING_MORE}[^,.;!]{{0,60}}",
    rf"(?:{_FINE}[,.! ]+)*{_FINE}",
    rf"(?:{_FINE}[,.! ]+)?{_PRAISE}\b{_NOTHING_MORE}.{{0,60}}",
    rf"(?:{_THANK_YOU}[^,.;!]{{0,20}}[,.! ]+)?(?:that'?s|that is|you'?re|you are) "
    rf"(?:{_FINE}|a star|the best|(?:all|it)(?: for \w+)?)",
)
YES_OR_NO = _whole(rf"{_YES_OR_NO}(?:[,.! ]+(?:please|thanks|go ahead|do it))?")
AGREES = _whole(
    "(?:(?:y|yes|yeah|yep|yup|sure|ok|okay|correct|right|fine|confirm|confirmed|go ahead|go for it|do it|do that"
    "|send it|send that|please|thanks)(?:[,.! ]+|\\Z))+"
)
DECLINES = _whole("(?:n|no|nope|nah|don'?t|never ?mind|forget it)(?:[,.! ]+(?:thanks|thank you|don'?t))?")
CHOICE = _whole(r"(?:go with |use )?(?:(?:option|number|choice) \w|\d+|the (?:first|second|third|last)(?: one)?)")
OPENS_WITH_AN_ANSWER = _pattern(rf"{_YES_OR_NO}(?:[,.!:;]| -| but) ", "(?:yes|yeah|yep|yup|nope|nah) ")
HELP = _whole("/?help(?: me)?", "what can (?:you do|i say|i ask)", "how does this work")

# What may stand before or after a sentence without changing it

CALLS_THE_OVERSEER = _pattern(rf"(?:(?:{_HELLO}|ok),? )?{_OVERSEER}(?![\w-])[,:]? *", "/(?=cancel|answer)")
PLEASANTRY = _pattern(
    rf"(?:{_HELLO}|{_THANK_YOU}|{_PRAISE})[,.!]+ +(?=\S)",
    rf"{_HELLO} +(?=@|can |could |please |{NAME}, +(?:can|could|please|would) )",
)
COURTESY = _pattern(
    "(?:please|pls|plz|kindly|just|now|also|and|so|then|ok|okay|actually|oh)[, ]+",
    "(?:can|could|would|will) (?:you|u) ",
    "let['\u2019]?s ",
    "(?:don['\u2019]?t forget|do not forget|remember) to ",
)
PLEASE = _anywhere("please|pls|plz|kindly")
LATER_REQUEST = _pattern(
    r"[,.;:!-] (?=(?:please|pls|can you|could you|(?:i |we )?need (?:it|that|this)) )"
)  # For `search`.
OPENING_CLAUSE = _pattern("(?:after|once|if|when|before|for|as soon as|unless|from now on)[^,]{0,120}, ")
ASKS_POLITELY = _starts("(?:please,? )?(?:can|could|would|will) (?:you|u)")
FINAL_PLEASE = _pattern(r",? (?:please|pls|plz)\Z")  # For `sub`.

# Saying no

_STOP = _either("cancel|abort|withdraw|scrap|scratch|call off|drop|kill|stop", "never ?mind|forget(?: about)?")
_THAT = _either("it|that|this|everything|all|work(?:ing)?", "(?:that|the last) (?:one|job|task|request)")

NEGATION = _starts(
    "(?:(?:no|wait|hmm|sorry)[, ]+)*(?:please |you (?:can |should |must )?|we |i )?"
    + _either(
        "(?:do|must|should|need|wo)n'?t|do not|never|not",
        "(?:there'?s |there is )?no (?:need|more|one|longer|rush|hurry)|nobody|nothing|under no",
        "hold off|hold on|wait(?! for)|avoid|refrain|skip|ignore",
        r"leave\b.{0,60}\b(?:alone|be|as (?:it is|they are)|for now)",
    ),
    rf"(?:{_STOP}|quit|pause) \w+ing",
    "never ?mind|forget",
)
TAKEN_BACK = _pattern(  # For `search`.
    r"[,.?!-] (?:(?:no|actually|wait),? )*(?:no|not (?:yet|now|today)|don'?t|never ?mind|scratch that)\Z"
)
NOT = _anywhere(r"\w+n't|(?:do|does|did|wo|ca|should)nt|cannot|not|no longer|no need|never(?! ?mind)")
STOP = _anywhere(_STOP)
STOP_IT = _whole(rf"{_STOP}(?: {_THAT})?")
STOP_AN_AGENT = _whole(rf"{_STOP} @?(?P<nick>{NAME})(?:'s \w+)?")
STOPS_SOMETHING = _starts(_STOP)

# Asking how things stand

_NEWS = "(?:news|updates?|progress|word|luck|eta|status)(?: update| report| check)?"
_ABOUT = r"(?:\Z| (?:on|of|for|from|about|with|yet)\b)"
_STATE = "(?:done|finished|finish|ready|completed?|started|stuck|alive|yet|working on|still working)"

AGAIN = _anywhere("again|another (?:go|try|shot|pass|crack|look)|re-?(?:try|do|run|visit|work)|more time")
ASKS_FOR_NEWS = _starts(
    "what(?:'?s| is) the (?:story|latest|situation|hold[- ]?up)",
    r"(?:found|got|heard) any(?:thing|where)(?: yet| so far)?\Z",
    "how long (?:will|would|is|does|should) (?:it|that|this) (?:going to )?take(?! to| for)",
    f"(?:got |is there |do you have )?any {_NEWS}",
    f"(?:what'?s the |what is the |(?:give|send) me an? |an? |for (?:an? |the )?)?{_NEWS}{_ABOUT}",
    "how(?:'?s| is| are) (?:it|things|that|you|we|everything|everyone|the work)",
    r"how(?:'?s| is| are| did) .{1,80}\b(?:go|going|doing|coming|getting on|progressing|looking)",
    "how (?:far along|far (?:are|have|did) you|much longer|long until)",
    r"how .{1,80}(?:'s| is| are) (?:going|doing|coming|getting on|progressing|looking)",
    r"where(?: are| do| does| is|'s) .{0,80}\b(?:at|stand|up to)\Z",
    "where (?:are (?:we|you)|do we stand|(?:it|things) (?:is|are|stands?))",
    rf"(?:are|is|has|have|did|was|were|if|whether) .{{0,80}}\b{_STATE}",
    "(?:are you|if (?:it|he|she) is) (?:still )?(?:there|working)",
    r"what(?:'?s| is| are)? .{0,40}\b(?:doing|working on|up to|happening|going on)",
    r"what happened|what'?s (?:up|new|taking .*)\Z",
    r"(?:still )?(?:there|alive|working|done|finished|ready)(?: yet)?\Z",
    r"(?:hurry(?: up)?|well)\Z",
    r"when (?:will|can) .{0,80}\b(?:done|ready|finish|finished)",
)
# These two are about the agent's own work. Said to an agent, any other question is a job for it.
ASKS_WHAT_YOU_DID = _starts(
    r"(?:(?:what|why|how|when|where) )?(?:have|did|are|were)(?:n'?t)? (?:you|u)",
    r"(?:did|have|has|were|was) .{1,80}\b(?:get|got|been) \w+",
    r"(?:are|is|were|was) the .{1,60} (?:\w+ed|paid|sent)(?: now)?\Z",
)
# For `search`. A question with one of these is about the work that an agent has, even if it names none.
ABOUT_ITS_WORK = _anywhere(
    r"you|u|your|it|its work|that|going|news|updates?|progress|eta|status|so far|anything|(?:done|finished|ready|yet)\Z"
)
ASKS_IF_DONE = _pattern(rf".{{0,80}}\b(?:{_STATE}|\w+ed)\Z")  # Only with a question mark.
LOOKS_UP = _starts(
    "(?:show|list|tell|give|get|send)(?: me)?(?: (?:the|a|an|all|my|our))* (?:open |current |latest |quick )?"
    f"(?:{_NEWS}|summary|overview|assignments|ledger|tasks|work|everything|report|rundown){_ABOUT}",
    "(?:check|see|let me know|remind me) (?:if|whether|how|what|where|when|who|which)",
    rf"find out .{{0,80}}\b(?:{_STATE}|going|late)",
    "check(?: in| up)? on|check (?:the )?(?:status|progress)",
    "(?:get|give|send|bring) (?:me|us) (?:what|where|how|up to (?:speed|date)|the latest on)",
    "(?:update|brief) me|(?:catch|fill) me (?:up|in)|keep me (?:posted|updated)",
    "i(?: need| want| would like|'d like) (?:an? |the )?(?:status|update|progress|to know)",
    "i(?:'m| am| was)? wonder(?:ing)?",
    r"(?:assignments|ledger|overview|sitrep|report|summary)\Z",
    "show|list|tell me",
)
TOPICS = {
    "failed": _anywhere(
        "(?:what|which|any|anything|something|who).{0,30}(?:fail(?:ed|ing)?|(?:went|gone|go) wrong|broke|broken)",
        r"failures?|failed (?:jobs|tasks|work|assignments|ones)|(?:show|list)(?: me)? failed\Z",
    ),
    "spend": _anywhere("spen[dt]|spending|costs?|costing|tokens|usage|burn(?:ed|t)?"),
    "schedules": _anywhere("schedules|scheduled|recurring"),
    "late": _anywhere("late|overdue|behind|slow|silent|past due", "taking (?:too |so )?long"),
    "due": _anywhere("due|deadlines?"),
    "inbox": _anywhere(
        r"needs? (?:me|my)|waiting (?:on|for) me|for me\Z|from me",
        "(?:anything|what do) i (?:need|have) to",
        "inbox|blocked|stuck|questions?|approvals?|to (?:approve|decide|answer)",
        "my (?:input|attention|answer|decision)|on my plate",
    ),
    "fleet": _anywhere(
        "who(?:'?s| is| are)? (?:here|there|around|available|online|free)|who do i have|agents|fleet|paused|idle"
    ),
    "finished": _anywhere(
        "what(?:'?s| has| have| was| got| is)?(?: been)? (?:finished|done|closed|completed)",
        r"what (?:did \S+ (?:say|find|find out|report|come up with)|\S+ (?:said|found|came up with))\Z",
        r"what (?:did|has|have) \S+ (?:do|done|finish|finished|complete|completed|get done|got done)",
        "(?:finished|completed|closed) (?:work|tasks|jobs|assignments)|happened (?:overnight|today|last night|while)",
    ),
}
OPEN_WORK = _anywhere("open|status|outstanding|pending|in progress|under way|left")
QUESTION = _starts(
    "(?:what|who|when|where|why|how)(?:'?s)?|whom|whose|which|whether",
    "(?:is|are|was|were|has|did|does|should)(?:n'?t)?|am|shall",
    "any|anything|anyone|anybody",
    "(?:have|do|can|could|will|would) (?:i|we|you|they|any)",
    "(?:can|could|will|would) (?:the|all)",
)
CHASE = _starts("chase|nudge|ping|poke|prod|follow[- ]up|hurry", r"give \S+ a (?:nudge|poke|prod|ping)")

# Naming an assignment

_ID = r"(?P<id>[aq]-\d{1,18})"

ASSIGNMENT_ID = _pattern(r"(?<![\w-])a-\d{1,18}(?![\w-])")  # For `findall`.
# What may follow "cancel a-7" or "pause ann" and leave no doubt that it is meant: a reason, with no word that hedges.
GIVES_A_REASON = _starts(
    "(?:we|i|it|they|that|there)(?:'\\w+)?|the .{1,40} (?:is|are|has|have|was|will|did)",
    "(?:not|no longer) (?:needed|relevant)|(?:a )?(?:duplicate|mistake)|wrong one|no need|because",
)
HEDGES = _anywhere(
    r"only|just|part|half|rest|except|but|later|resume|pause|keep|kidding|joking|think|guess|maybe|suppose|mean|[aq]-\d+"
)
CANCEL_WITH_A_REASON = _starts(
    f"(?:please )?{_STOP} {_ID}[,:] (?:(?:we|i) (?:don'?t|no longer) need|(?:it'?s |it is )?(?:not|no longer) needed)"
)
# From here on the owner's words are passed on, so these are matched against the text as it was typed.
ID_AS_LABEL = _pattern(rf"\[?{_ID}\]?(?:[:,]| -|(?= (?:yes|no|yep|nope|go ahead)(?:[,.!]|\Z))) +(?P<words>.+)")

# Naming an agent

_NICK = f"(?:the )?@?(?P<nick>{NAME})"
_ASK = "(?P<verb>ask|tell|get|remind|schedule|i need|i want|i['\u2019]d like)"

AT_NICK = _whole(rf"@(?P<nick>{NAME})[,:]?(?:\s+(?P<words>.*))?")
ASK_NICK_TO = _pattern(rf"{_ASK} {_NICK}(?: team)?,? (?:to |(?=not to |never to ))(?P<words>.*)")
TELL_NICK = _pattern(rf"(?:tell|let(?= (?:the )?\S+ know)|remind) {_NICK}[,:]? (?:know )?(?:that )?(?P<words>.*)")
HAVE_NICK = _pattern(
    rf"(?:have|(?:an? )?(?:new |another )?(?:job|task|one) for|(?:get|put)(?= \S+ (?:onto|started on) )) {_NICK}"
    r"(?:[,:]| -| onto| started on)? (?P<words>.*)"
)
# For `search`. "The basket is broken. Give that to coder."
HANDS_IT_TO = _pattern(
    rf"[,.;-] (?:please )?(?:(?:give|pass|hand|send) (?:it|that|this) to {_NICK}"
    rf"|@?(?P<doer>{NAME}) can (?:do|take|handle) (?:it|that|this))"
    r"(?:,? please)?[.!]?\Z"
)
NICK_FIRST = (
    _pattern(rf"ask {_NICK}[,:]? (?P<words>.*)"),
    _pattern(rf"(?P<nick>{NAME})(?:[,:]\s+| (?=please |pls |can you |could you ))(?P<words>.*)"),
    _pattern(
        rf"(?:(?:can|could) (?=\S+ (?!be |have ))|(?=\S+ (?:should|needs to|can(?= start| go ahead)) "
        r"(?!be |have |not )))"
        rf"@?(?P<nick>{NAME}) (?:should |needs to |can )?(?P<words>.*)"
    ),
)
# For `finditer`. Where a sentence may turn to an agent, after other words.
TURNS_TO_AN_AGENT = _pattern(
    r"(?<=\s)(?=(?:ask|tell|get|have|i need|i want|i['\u2019]d like) |@)",
    rf"(?<=\s)(?={NAME} should )|(?<=[,.;:] )(?={NAME}[,:]? (?:can|please) |(?:can|could) {NAME} )",
)
NOT_NICKS = _words("me us you him her them it someone somebody anyone everyone")

# Deadlines

# For `search`. What follows one of these dates a thing, as in "count the orders placed by Friday".
DATES_A_THING = _pattern(r"\b(?:due|paid|sent|made|written|taken|sold|bought|built|\w+ed)\Z")
# For `search`. "Make the page load within 2 seconds" says how it is to behave.
SETS_A_BEHAVIOUR = _anywhere(r"make(?! (?:sure|a|an|me|us|some)\b)|should|must|so that|expires?|time out|responds?")
WANTS_IT_DONE = _anywhere("get|have|need|want")

# Telling an order from a statement

WANTED = _starts(
    "(?:i|we)(?: need| want| would like|'d like)(?! to )",
    "need (?:an?|the|it|that|this|some)",
    "(?:can|could) (?:someone|somebody)",
    "(?:someone|somebody) (?:should|please|needs to)",
)
ASIDE = _pattern(r"(?:and )?@", r"(?:fyi|btw|note that|heads up|for the record|good news|bad news)\b", r"\w+: ")
# These suggest that the work is done or under way, so an order that names no agent is checked with the owner.
EXISTING_WORK = _anywhere("already|myself|ourselves|so far|status of|progress (?:on|of|with)")
# What follows one of these is another clause, whose verb says nothing about the sentence.
CLAUSE_END = _pattern(
    r"[,;:(]|[.!?] | - ",
    r" (?:that|which|who|what|whether|if|why|how|when|where|so|because|and|but|until|once|sure|to|i|we|you|they) ",
)
VERBS = _words(
    """add analyse analyze archive audit back book build bump calculate call categorise categorize check clean clear
    collect compare compile convert copy count create debug delete deploy design dig do document download draft edit
    email enter estimate export fetch file find finish fix gather generate get go handle implement import install
    investigate look make match measure merge migrate move order organise organize patch pay plan prepare print
    process proofread publish pull put read rebuild reconcile refactor remove rename repair rerun research restart
    revert review rewrite run scan schedule search send set ship shortlist sort speed start summarise summarize sync
    take test tidy total track translate triage update upgrade upload verify write"""
)
ALSO_NOUNS = _words(
    """archive audit book build check copy count deploy design document download draft edit email estimate export file
    fix import install merge move order patch pay plan print process refactor repair research restart review run scan
    schedule search sync test total update upgrade upload"""
)
DETERMINERS = _words("the a an all my our these those this that last next some every each")
PARTICLES = _words("me us it them up out into at for through over on in with by")
NOT_VERBS = DETERMINERS | _words(
    """i we you he she it they there here its your their both either everything something one about for in on of with
    from after before since because if but maybe perhaps probably yes no not only today yesterday tomorrow love like
    hate hope think guess glad sorry fyi btw note remember apparently good great nice wow ugh oops thanks well
    looks seems sounds got saw found paid sent made did ran wrote took thought forgot broke told spoke went lost"""
)
FINITE_VERBS = _words(
    """is are was were has have had will would can should must isn't aren't wasn't weren't hasn't haven't won't can't
    doesn't didn't look looks seems seem shows says suggests needs works fails went came got took broke failed passed"""
)
# These are how one asks about work, so they do not tell which.
NAMES_NO_WORK = (
    DETERMINERS
    | PARTICLES
    | _words(
        """summary overview rundown report busy waiting anymore
    about again along already alright and any anybody anyone anything are ask assignment back be been being
    can chase come coming complete completed could currently did do does doing done end eta ever everyone
    everything fail failed far finish finished follow for found from get getting give go going gone got had
    happened happening has have he hear heard here how hurry i if is its job just know latest left let like list
    long look looking many moment much need news no not now nudge of off ok okay one open or out outstanding
    pending ping please poke prod progress quick ready really remind result right said say see send she should
    show so speed stand start started state status still story stuff take taking task tasks tell there they
    thing things to today turn update was we went were what whats when where whether which who whos why will
    work worked working would yet you your"""
    )
)
