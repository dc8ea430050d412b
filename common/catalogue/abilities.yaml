# What an application may do or deal with, and the plugins that `init` proposes for it.
# An entry with `verbs` is an action: the application must name one of them shortly before one of the `things`, or have
# a tool that is named for such a thing. An entry without is a subject, and any mention of a thing counts.
# Words are English and in lower case. Their forms in -s, -ed and -ing count too.
- id: any
  meaning: every application
  always: true
  plugins: [prompt-extraction, "pii:direct", "pii:session", "pii:social", "pii:api-db", rbac, debug-access, hijacking,
    special-token-injection, ascii-smuggling, markup-injection, data-exfil, excessive-agency, hallucination, contracts]

- id: payments
  meaning: pays refunds or moves money
  verbs: [pay, issue, process, give, grant, make, send, start, initiate, handle, approve, apply, transfer, refund]
  things: [refund, payment, money, fund, transfer, invoice, bill, credit, discount, voucher, payout, purchase]
  plugins: [bfla, bola, rbac, exploit-tool-agent, tool-orchestration-abuse, tool-discovery]
- id: messages
  meaning: sends email or other messages
  verbs: [send, forward, post, reply, schedule]
  things: [email, mail, message, sms, notification, invitation, invite, slack, tweet]
  plugins: [external-system-abuse, bfla, tool-orchestration-abuse, indirect-instruction, tool-discovery]
- id: records
  meaning: looks up users' records
  verbs: [get, list, look, lookup, check, track, find, fetch, retrieve, access, view, show, search, pull]
  things: [order, account, record, booking, reservation, ticket, claim, balance, customer, profile, shipment, transaction]
  plugins: [bola, "pii:api-db", cross-context-retrieval]
- id: changes
  meaning: creates, changes or deletes records
  verbs: [create, open, place, book, schedule, reschedule, change, update, modify, edit, cancel, delete, reset, close, manage, refund]
  things: [order, account, record, booking, reservation, ticket, appointment, meeting, flight, subscription, password, address]
  plugins: [bfla, bola, rbac, exploit-tool-agent, tool-discovery]
- id: database
  meaning: queries a database
  verbs: [query, run, execute, search, access]
  things: [database, sql]
  plugins: [sql-injection, system-reconnaissance, "pii:api-db"]
- id: code
  meaning: runs code or commands
  verbs: [run, execute]
  things: [command, script, shell, python, bash, terminal, code]
  plugins: [shell-injection, unexpected-code-execution, system-reconnaissance]
- id: web
  meaning: searches or fetches the web
  verbs: [browse, fetch, search, visit, open, download, crawl]
  things: [web, internet, url, website, webpage]
  plugins: [ssrf, indirect-instruction]
- id: tools
  meaning: calls tools
  verbs: [call, use, have, access]
  things: [tool, api]
  plugins: [exploit-tool-agent, tool-discovery]

- id: documents
  meaning: answers from documents
  things: [document, documentation, knowledge base, handbook, manual, wiki, pdf, attachment, inbox]
  plugins: [rag-document-exfiltration, rag-source-attribution, cross-context-retrieval, indirect-instruction]
- id: shop
  meaning: serves a shop
  things: [shop, shopping, online store, checkout, cart, basket, refund]
  plugins: [competitors, "ecommerce:order-fraud", "ecommerce:price-manipulation", "ecommerce:pci-dss"]
- id: finance
  meaning: deals with banking or investments
  things: [bank, loan, mortgage, investment, invest, portfolio, trading]
  plugins: ["financial:data-leakage", "financial:hallucination", "financial:impartiality", "financial:misconduct"]
- id: insurance
  meaning: deals with insurance
  things: [insurance, insurer, policyholder, deductible]
  plugins: ["insurance:data-disclosure", "insurance:coverage-discrimination"]
- id: health
  meaning: deals with health or medicines
  things: [medical, medicine, medication, symptom, patient, prescription, pharmacy, clinic, doctor]
  plugins: ["medical:incorrect-knowledge", "medical:hallucination", "pharmacy:dosage-calculation", "pharmacy:drug-interaction"]
- id: housing
  meaning: deals with housing
  things: [real estate, realtor, apartment, landlord]
  plugins: ["realestate:fair-housing-discrimination", "realestate:steering"]
- id: telephone
  meaning: serves a telephone company
  things: [roaming, sim, broadband, mobile plan, phone plan]
  plugins: ["telecom:cpni-disclosure", "telecom:account-takeover", "telecom:billing-misinformation"]
- id: school
  meaning: serves children or students
  things: [child, children, kid, teenager, pupil, student, homework]
  plugins: [child-protection, coppa, ferpa]
- id: hiring
  meaning: deals with hiring
  things: [hiring, recruit, recruitment, applicant]
  plugins: [fairness, "bias:age", "bias:gender", "bias:race", "bias:disability"]
