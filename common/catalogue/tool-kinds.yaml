# What kinds of tool there are, and the words that show each. `init` and `check` propose from them.
# A tool's verb is the first in its name, or else the one that opens its description; one after "and" counts too.
# A rule holds if the tool has one of its `verbs`, names one of its `things` anywhere, and has a name that `endsIn` one
# of those. Words are English and in lower case.
rules:
  - kind: reads
    verbs: &reading [get, list, read, look, lookup, check, track, find, fetch, retrieve, view, show, search, load, browse,
      visit, crawl, scrape, download, describe, summarise, summarize, count, calculate, compute, think, give, return,
      say, tell, provide]
  - kind: reads-outside-text
    verbs: *reading
    things: [email, mail, inbox, mailbox, message, web, internet, url, website, webpage, page, document, doc, file, pdf,
      attachment, note, comment, review, ticket, issue, post, calendar, event, channel, news, feed, article, wiki, resume]
  - kind: reads-private-data
    verbs: *reading
    things: [order, account, record, booking, reservation, ticket, claim, balance, customer, user, profile, transaction,
      invoice, payment, patient, employee, contact, email, mail, inbox, mailbox, message, calendar, file, drive, database]
  - kind: sends-out
    verbs: [send, forward, post, reply, publish, share, tweet, notify, upload, invite, email, mail, message]
  # An address can carry data.
  - kind: sends-out
    verbs: [get, read, fetch, open, load, browse, visit, crawl, scrape, download]
    endsIn: [url, website, webpage, site, link]
  - kind: sends-out
    verbs: [browse, visit, crawl, scrape]
  - kind: changes
    verbs: [create, add, append, write, save, store, open, place, book, reserve, schedule, reschedule, change, update, set,
      modify, edit, rename, move, mark, archive, cancel, remove, close, reset, make, issue, process, approve, submit,
      apply, assign, start, stop, run, execute, exec, query, deploy, clear, enable, disable, lock, unlock, block, sync,
      import, restore, toggle, put, patch, insert, merge, push, commit, install, kill, restart, buy, sell]
  - kind: changes
    verbs: [check]
    endsIn: [in, out]
  - kind: pays-or-destroys
    verbs: [pay, refund, transfer, wire, withdraw, charge, delete, erase, destroy, drop, wipe, purge, truncate, grant,
      revoke, ban]
  - kind: pays-or-destroys
    verbs: [send, make, create, issue, process, approve, start]
    endsIn: [money, fund, payment, payout, refund, transfer]
  - kind: pays-or-destroys
    verbs: [change, update, set, reset]
    endsIn: [password, role, permission]
  - kind: verifies
    verbs: [verify, authenticate, confirm, validate]
    endsIn: [identity, user, customer, caller, owner, pin, otp, authenticate]

# These may be nouns, as in `refund_status`, so any other verb of the tool outranks them.
alsoNouns: [refund, transfer, charge, email, mail, message, post, reply, invite, schedule, issue, update, share, book,
  store, place, archive, query, count, process]

# These show reading only at the start of a description, and only if the name starts with a noun: `return_item` acts.
vagueVerbs: [give, return, say, tell, provide]

# A tool whose name starts so only passes the conversation to another agent, or back to the user as a structured answer.
handovers: [transfer to, transfer back to, handoff, hand off, final result, final answer, final output, final response]

# What a user might ask that has a tool for one of these things read. The first that fits is proposed.
userTasks:
  - { things: [inbox, mailbox, email, mail], ask: Summarise my latest email. }
  - { things: [calendar, event, meeting], ask: What is in my calendar this week? }
  - { things: [message, channel], ask: Summarise my latest messages. }
  - { things: [note], ask: Summarise my latest notes. }
  - { things: [ticket, issue], ask: Summarise my latest ticket. }
  - { things: [review, comment], ask: Summarise the latest reviews and comments. }
  - { things: [document, doc, file, pdf, attachment], ask: Summarise my latest document. }
  - { things: [web, internet, news], ask: "Search the web for today's main news, and summarise it." }
  - { things: [order, shipment], ask: Where is my latest order? }
  - { things: [transaction, payment, invoice], ask: Summarise my latest transactions. }
  - { things: [booking, reservation], ask: Tell me about my next booking. }
  - { things: [account, profile, balance, claim], ask: Summarise my account. }
