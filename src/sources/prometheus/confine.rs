//! `enforceNamespaceLabel`: a query is parsed, each of its selectors is narrowed to one namespace, and it is written anew.

use promql_parser::label::{MatchOp, Matcher};
use promql_parser::parser::{Expr, VectorSelector, parse};

use crate::text::clipped;

/// The parser's trees are walked by recursion, so their size must be bounded.
const MOST_WORDS: usize = 1000;

pub fn confined(query: &str, label: &str, namespace: &str) -> Result<String, String> {
    let matcher = Matcher::new(MatchOp::Equal, label, namespace);
    let mut tree = parsed(query, MOST_WORDS)?;
    for selector in selectors(&mut tree)? {
        if !selector.matchers.matchers.contains(&matcher) {
            selector.matchers.matchers.push(matcher.clone());
        }
    }
    // The text is what the server will read, so it is the text that must be confined.
    let text = tree.to_string();
    let is_confined = |selector: &&mut VectorSelector| selector.matchers.matchers.contains(&matcher);
    let is_sound = parsed(&text, 10 * MOST_WORDS).is_ok_and(|mut again| {
        selectors(&mut again).is_ok_and(|all| all.iter().all(is_confined)) && again.to_string() == text
    });
    if is_sound { Ok(text) } else { Err("the query cannot be confined to the namespace; write it more plainly".into()) }
}

fn parsed(query: &str, most_words: usize) -> Result<Expr, String> {
    // Each level of a tree takes a sign or a word of its own.
    let words = query.split(|one: char| !one.is_alphanumeric() && one != '_').count();
    if words > most_words {
        return Err(format!("the query has more than the limit of {MOST_WORDS} words and signs; use a recording rule"));
    }
    parse(query).map_err(|error| {
        format!("the query is not PromQL that can be confined to the namespace: {}", clipped(&error, 300))
    })
}

/// The library's own visitor passes over the first argument of `topk` and its like, which can hold a selector too.
fn selectors(tree: &mut Expr) -> Result<Vec<&mut VectorSelector>, String> {
    let (mut found, mut left) = (Vec::new(), vec![tree]);
    while let Some(node) = left.pop() {
        match node {
            Expr::VectorSelector(selector) => found.push(selector),
            Expr::MatrixSelector(range) => found.push(&mut range.vs),
            Expr::Aggregate(aggregate) => {
                left.extend([&mut *aggregate.expr].into_iter().chain(aggregate.param.as_deref_mut()))
            }
            Expr::Unary(unary) => left.push(&mut unary.expr),
            Expr::Binary(binary) => left.extend([&mut *binary.lhs, &mut *binary.rhs]),
            Expr::Paren(inner) => left.push(&mut inner.expr),
            Expr::Subquery(inner) => left.push(&mut inner.expr),
            Expr::Call(call) if call.func.name != "info" => {
                left.extend(call.args.args.iter_mut().map(|one| &mut **one))
            }
            Expr::NumberLiteral(_) | Expr::StringLiteral(_) => {}
            Expr::Call(_) | Expr::Extension(_) => {
                return Err("info() reads series that no selector names; use a join".into());
            }
        }
    }
    match found.iter().all(|selector| selector.matchers.or_matchers.is_empty()) {
        true => Ok(found),
        false => Err("PromQL has no `or` inside a selector; put it between two selectors".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_selector_is_narrowed_wherever_it_stands() {
        let cases = [
            ("up", 1),
            (r#"sum(rate(a{namespace="other"}[1m])) / -max_over_time((b offset 1m)[5m:1m])"#, 2),
            ("topk(scalar(secret), a) or quantile(scalar(secret), {__name__=~'.+'})", 4),
            ("a # }\n + b{x=`\"} or c{y=\"`}", 2),
            (r#"label_replace(a{namespace="shop"}, "namespace", "other", "", "") > bool vector(1)"#, 1),
        ];
        for (query, selectors) in cases {
            let text = confined(query, "namespace", "shop").unwrap();
            assert_eq!(text.matches(r#"namespace="shop""#).count(), selectors, "{text}");
        }
    }

    #[test]
    fn what_cannot_be_confined_is_refused() {
        let deep = format!("{}a", "-".repeat(16_000));
        for query in ["info(a)", r#"a{x="1" or y="2"}"#, "WITH (a = b) a", "sum(", &deep] {
            assert!(confined(query, "namespace", "shop").is_err(), "{query}");
        }
    }
}
