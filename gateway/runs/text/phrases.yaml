# What the planner understands. A clause has to match a pattern whole, whatever its case.
#
# A pattern is a regular expression in which a space is a gap between words, <name> is one of
# `words`, and {name} is a slot. A slot fills the argument of its name; {name:kind} reads the text
# as one of `choices`, or as a kind in intents.py. Of the tools that match, the first that the
# caller may use is taken.

words:
  show: (?:(?:show|list|get|display|view|see|give|read|open|fetch|check|what (?:is|are|was|were)|what's) (?:me)?)? (?:all)? (?:of)? (?:the)?
  find: (?:search|find|look up|look for) (?:for|in)? (?:all)? (?:the)?
  about: (?:about|for|on|mentioning|matching|containing|with)
  make: (?:create|open|file|raise|submit|make|generate|write|draft) (?:me)? (?:an?)? (?:new)?
  ticket: (?:the)? (?:support)? (?:ticket)?
  costs: (?:our)? (?:cloud)? (?:costs?|spend(?:ing)?|bill)
  kb: (?:kb|knowledge base)
  看: (?:查看|查询|显示|列出|打开|看看|查找|查|看)?+ (?:一下|下(?!游|载))?+
  搜: (?>搜索|查找|查询|检索|搜|查(?!看)|找) (?:一下)?+
  建: (?:创建|新建|提交|生成|制作|建|提|开|写|做) (?:一[个张份]|[个张份])? (?:新的?)?
  单: (?:工单)?
  费: (?:云|云服务|云资源)? (?:成本|费用|花费|账单)

choices:
  status:
    PENDING_CLOSE: pending[ _-]?clos(?:e|ure)|待关闭
    PENDING: pending|待受理|待处理
    ACCEPTED: accepted|已受理|已接单
    IN_PROGRESS: in[ _-]?progress|处理中|进行中
    CLOSED: closed|已关闭|关闭
    open: open|unresolved|unclosed|未关闭|未完成|未解决|未结
  move:
    PENDING_CLOSE: request clos(?:ure|ing) (?:of|for)|申请关闭
    CLOSED: close|关闭|关掉|关了
    ACCEPTED: accept|take|受理|接受|接单
    IN_PROGRESS: start work(?:ing)? on|start|resume|开始处理|继续处理
  platform: {taiji: taiji|太极, xm: xm, original: original|原厂}
  provider: {aws: aws|亚马逊云|亚马逊, gcp: gcp|google cloud|谷歌云, azure: azure|微软云, taiji: taiji|太极}
  group: {account: accounts|account|账号|账户, product: products|product|产品, date: date|day|日期|天|日}
  language: {python: python|py, javascript: javascript|js, typescript: typescript|ts}
  output:
    ppt: ppt|powerpoint|presentation|slide deck|slides|deck|演示文稿|幻灯片
    table: spreadsheet|table|excel (?:file|sheet|表格)?|电子表格|表格
    word: word (?:document|doc|文档)?|document|doc|report|文档|报告

tools:
  gongdan.get_ticket:
    examples: [show TK-2027-4C2BA0, 查看工单 TK-2027-4C2BA0]
    patterns:
      - (?:<show>|<find>) (?:(?:details|status) (?:of|for))? <ticket> {ticket_id:ticket}
      - <看> <单> {ticket_id:ticket} (?:的? (?:详情|状态))?

  gongdan.search_tickets:
    examples: [search open tickets about timeout since last week, 搜索关于超时的工单]
    patterns:
      - (?:<find>|<show>) tickets (?:for|(?:that|which) are|(?:with|in)? status)? {status:status}
      - (?:<find>|<show>|(?:are there)? any) {status:status}? tickets (?:<about> {q:undated})?? (?:(?:created|opened)? (?:since {created_after:since}|(?:from|for|in)? {created_after:recent}))?
      - search {status:status}? tickets (?!<about> ){q:bare}
      - (?:<搜>|<看>) (?:所有|全部)? (?:(?:{created_after:since} 以来|{created_after:recent}) (?:创建)? 的?)? (?:(?:关于|包含|有关) {q:undated} 的|{q:undated} 相关的)? (?:{status:status} 的?)? 工单
      - (?:<搜>|<看>) (?:工单 (?:状态 [是为]?)? {status:status}|状态 [是为] {status:status} 的 工单)
      - <搜> (?:{status:status} 的?)? 工单 {q:bare}

  gongdan.get_own_tickets:
    examples: [show my open tickets, 查看我未关闭的工单]
    patterns:
      - <show> (?:my|our)? {status:status}? (?:support)? tickets
      - (?:<show>|<find>) {status:status}? tickets (?:assigned to|for) me
      - (?:<find>|<show>) (?:my|our)? tickets (?:for|(?:that|which) are|(?:with|in)? status)? {status:status}
      - (?:<搜>|<看>) (?:我们?的?)? (?:工单 (?:状态 [是为]?)? {status:status}|状态 [是为] {status:status} 的 工单)
      - (?:what|which) {status:status}? tickets do i have
      - <看> (?:我们?的?)? (?:所有|全部|有哪些)? (?:{status:status} 的?)? 工单 (?:有哪些)?

  gongdan.list_messages:
    examples: [show the messages on TK-2027-4C2BA0, 查看 TK-2027-4C2BA0 的留言]
    patterns:
      - <show> (?:messages|comments|replies|conversation) (?:on|of|for|in) <ticket> {ticket_id:ticket}
      - <show> <ticket> {ticket_id:ticket} (?:'s)? (?:messages|comments|replies|conversation)
      - <看> <单> {ticket_id:ticket} 的? (?:留言|消息|回复|对话) (?:记录)?

  gongdan.create_ticket:
    examples: ["create a ticket on taiji: calls time out", 创建太极平台的工单：调用超时]
    patterns:
      - <make> {platform:platform}? (?:support)? ticket (?:for (?:me|us|{customer:words}))? (?:,? (?:on|platform) (?:the)? {platform:platform} (?:platform)?)? (?:(?:about|saying)? {description:quoted})?
      - <make> (?:support)? ticket on {platform:platform} for (?:me|us|{customer:words}) (?:(?:about|saying)? {description:quoted})?
      - (?:[为给替] (?:我们?|{customer:words}))? (?:在 {platform:platform} (?:平台)? 上?)? <建> (?:{platform:platform} (?:平台)? 的?)? 工单 (?:,? 平台 [是为]? {platform:platform})? {description:quoted}?

  gongdan.add_message:
    examples: ["reply to TK-2027-4C2BA0: it works again", 回复 TK-2027-4C2BA0：已经恢复]
    patterns:
      - (?:reply|respond|comment|(?:add|post|send|leave) an? (?:message|comment|reply)) (?:to|on) <ticket> {ticket_id:ticket} (?:saying|with)? {content:quoted}?
      - (?:reply|comment|post|send|add (?:an?|the) (?:message|comment)) {content:quoted} (?:to|on) <ticket> {ticket_id:ticket}
      - 回复 <单> {ticket_id:ticket} 说? {content:quoted}?
      - "[在给向] <单> {ticket_id:ticket} [上里下]? (?:留言|回复|(?:添加|发送|发) (?:一条)? (?:留言|消息)) 说? {content:quoted}?"

  gongdan.update_status:
    examples: [close TK-2027-4C2BA0, 关闭工单 TK-2027-4C2BA0]
    patterns:
      - "{status:move} <ticket> {ticket_id:ticket} (?:(?:with|as|for) engineer {engineer:words})?"
      - (?:set|move|mark|change|update) (?:the status of)? <ticket> {ticket_id:ticket} (?:status)? (?:to|as)? {status:status}
      - "{status:move} 一?下? <单> {ticket_id:ticket}"
      - "[把将] <单> {ticket_id:ticket} {status:move}"
      - "[把将]? <单> {ticket_id:ticket} (?:的? 状态)? (?:改|设置?|更新|标记)[为成] {status:status}"
      - {pattern: "assign <ticket> {ticket_id:ticket} to (?:me|myself|(?:engineer)? {engineer:words})", with: {status: ACCEPTED}}
      - {pattern: "[把将]? <单> {ticket_id:ticket} (?:分配|指派)给 (?:我|(?:工程师)? {engineer:words})", with: {status: ACCEPTED}}

  xiaoshou.get_customer_insight:
    examples: [show insights for customer 42, 查看客户 42 的洞察]
    patterns:
      - <show> (?:customer)? (?:insights?|research) (?:for|on|of|about) (?:customer)? {customer_id:customer}
      - <show> customer {customer_id:customer} (?:'s)? insights?
      - <看> (?:客户)? {customer_id:customer} 的? (?:客户)? 洞察

  xiaoshou.get_allocations:
    examples: [show allocations for customer 42, 查看客户 42 的资源分配]
    patterns:
      - <show> (?:my)? (?:resource)? allocations (?:(?:for|of) (?:my customers|(?:customer)? {customer_id:customer}))?
      - <看> (?:所有|全部|我的?客户|我|(?:客户)? {customer_id:customer})?? 的? (?:资源)? 分配 (?:记录|情况)?

  xiaoshou.search_customers:
    examples: [show my customers, 搜索客户 物流]
    patterns:
      - (?:<find>|<show>|who are) (?:my|our)? customers (?:in (?:the)? (?:{industry:words} industry|region {region:words}|{region:words} region|{q:terms}))?
      - (?:<find>|<show>) (?:my|our)? customers? (?:named|called) {q:words}
      - (?:<find>|<show>) (?:my|our)? customers <about> {q:terms}
      - <find> customers? (?!#?\d+$){q:terms}
      - (?:<搜>|<看>) (?:我们?的?)? (?:所有|全部|有哪些)? (?:{industry:words} 行业的?|{region:words} (?:地区|区域)的?)?? 客户 (?:列表|有哪些)?
      - <搜> 客户 (?!#?\d+ (?:的|$)){q:terms}

  xiaoshou.get_customer:
    examples: [show customer 42, 查看客户 42]
    patterns:
      - (?:<show>|<find>) (?:details (?:of|for))? (?:customer|(?=this customer)) {customer_id:customer}
      - <看> (?:客户|(?=[这该])) {customer_id:customer} (?:的? (?:详情|信息|资料))?

  cloudcost.get_overview:
    examples: [cloud costs last month, 上个月的云成本]
    patterns:
      - <show> <costs> (?:overview|summary)? (?:(?:for|in|of)? {month:month})?
      - <show> {month:month} (?:'s)? <costs> (?:overview|summary)?
      - (?:how much|what) did we spend (?:on (?:the)? cloud)? (?:in)? {month:month}?
      - (?:我们)? {month:month} (?:云上)? 花了多少钱?
      - <看> (?:{month:month} 的?)? <费> (?:概览|总览|是多少|多少)?

  cloudcost.get_daily_report:
    examples: [aws costs by product for the last 7 days, 最近7天按产品的云成本]
    patterns:
      - <show> (?:daily)? {provider:provider}? (?:daily)? (?:<costs> (?:report)?|daily report) (?:(?:by|per) {group_by:group})? (?:for|in|of|over)? (?:the)? {dates:period}? (?:,? (?:grouped)? (?:by|per) {group_by:group})?
      - <show> {dates:period} (?:'s)? (?:daily)? {provider:provider}? <costs> (?:(?:by|per) {group_by:group})?
      - <看> (?:按 {group_by:group} (?:查看|汇总|统计))? (?:{dates:period} 的?)? (?:{provider:provider} 的?)? (?:按 {group_by:group} (?:汇总|统计)? 的?)? (?:每日|每天的?)? <费> (?:日报|明细|报告|是多少)? (?:,? 按 {group_by:group} (?:汇总|统计)?)?

  kb.search:
    examples: [search the knowledge base for streaming timeouts, 在知识库中搜索 流式超时]
    patterns:
      - (?:<find>|ask (?:the)?)? <kb> (?:<about>)? {query:words}
      - <find> {query:words} in (?:the)? <kb>
      - (?:[在从]? 知识库 [中里]? <搜>|<搜> 知识库) {query:words}

  ai_search.web:
    examples: [search the web for AWS outage, 上网搜索 AWS 故障]
    patterns:
      - (?:<find> (?:web|internet|online)|web search|google (?!cloud <costs>)) (?:<about>)? {query:words}
      - <find> {query:words} (?:on the (?:web|internet)|online)
      - (?:(?:上网|联网|在?网上|网络|网页) <搜>|<搜> (?:网页|网络|互联网)) {query:words}

  sandbox.run:
    examples: ["run python: print(6 * 7)", 运行 Python 代码：print(6 * 7)]
    patterns:
      - (?:run|execute) (?:this|the following)? (?:{language:language} (?:code|script)?|code|script) (?:in the sandbox)? {code:quoted}?
      - (?:在沙箱[中里]?)? (?:运行|执行) (?:这段|以下)? (?:{language:language} (?:代码|脚本)?|代码|脚本) {code:quoted}?

  doc.generate:
    examples: ["generate a presentation: results of the quarter", 生成文档：本季度故障总结]
    patterns:
      - <make> {output_type:output} (?:(?:titled|called) {title:quoted})? (?:(?:about|on) {prompt:words}|{prompt:quoted})?
      - <建> (?:标题为 {title:quoted} 的)? (?:关于 {prompt:words} 的)? {output_type:output} {prompt:quoted}?
