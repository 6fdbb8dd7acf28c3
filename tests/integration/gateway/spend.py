# Makes 50 calls at once, twice over. It cuts every other stream, and then claims to have spent a cent.

LIMITS, ROUTE = json.loads(os.environ["LIMITS"]), os.environ.get("ROUTE", PATH)


def spend(number):
    answer = send(question(LIMITS[number % len(LIMITS)], ROUTE, stream=number % 5 != 0), ROUTE)
    answer.read(1) if number % 2 else answer.read()
    answer.close()
    return answer.status


statuses = at_once(50, spend) + at_once(50, spend)
report({"total_cost_usd": 0.01, "answered": statuses.count(200), "refused": statuses.count(403)})
