source("tests/r/common.R")
invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
icuSetCollate(locale = "en_US")

# Simulated rows, with a gap in most columns.
d <- data.frame(
  x = c(0.15, 2.5, -1.5, 0.35, 7, NA, 3.25, 0, 12.5, 4),
  z = c(61, 48, 75, 52, 66, 70, 59, 81, 44, 66),
  k = c(1, 2, 10, 1, 2, 10, NA, 1, 2, 2),
  g = c("b", "Drug", "control", "b", NA, "Drug", "control", "b", "b", "Drug"),
  f = factor(c("lo", "hi", "mid", "lo", "hi", "mid", "lo", NA, "hi", "lo"), c("lo", "mid", "none", "hi")),
  b = c(TRUE, FALSE, NA, TRUE, FALSE, NA, TRUE, FALSE, TRUE, TRUE)
)

lines <- function(text) strsplit(trimws(text), "\n")[[1]]
each <- function(texts, f) lapply(setNames(texts, texts), f)

expressions <- lines(r"---(
-z^2+2^-k*z
1.1^k^2/z%%8.5
x%/%2+x%%-2
z**2-1e5+100000+1e-4+.5+0x10
!k==1&z>60
b|x>1
b&x>1
xor(b,k==2)
k%in%c(1,NA)
g%in%c('b','Drug')
f%in%'hi'
factor(k)%in%1:2
factor(k)==10
g!='b'
g<'c'
as.character(f)==g
as.ordered(f)>='mid'
ifelse(b,x,NA)
ifelse(x>1,'big',g)
ifelse(z>60,b,FALSE)
if(TRUE)z else x
log(z,3)+log(z,base=10)+log1p(k)+expm1(x)+sqrt(z)
round(x,1)
round(x)
round(z,-1)
round(z/7,digits=2)
signif(z/7,2)
trunc(x)+sign(x)+ceiling(x)+floor(x)+abs(x)+sin(x)+cos(x)
pmin(x,k,3)
pmax(x,k,na.rm=TRUE)
plogis(x)+qlogis(z/100)+pnorm(z,60,sd=10)+qnorm(z/100)+pi
is.na(g)
is.finite(1/x)
as.numeric(f)
as.integer(x)
as.numeric(as.character(k))
as.logical(x)
c(mean(z),mean(z,trim=0.2),median(x,na.rm=T),sd(z),var(z),IQR(z),range(z),sum(b,na.rm=T),length(z))
quantile(z,c(0,.1,1/3,.9,1))
c(quantile(z,.33,type=1),quantile(z,.3,type=2),quantile(z,.45,type=3),quantile(z,.33,type=4))
c(quantile(z,.33,type=5),quantile(z,.33,type=6),quantile(z,.33,type=8),quantile(z,.33,type=9))
rank(z)
cumsum(rev(z))
sort(unique(k),decreasing=TRUE)
c(seq(0,1,.1),seq(5,1),seq(3),seq(0,1,length=4),seq(2,by=3,len=2),seq(to=4,length.out=2),seq_len(2),-1:2)
c(rep(1:2,2),rep(1:2,each=2),rep(1:2,c(3,1)),rep(1:3,length.out=4),1:4*c(1,-1))
c(z[2],z[-(1:8)],z[k==1],c(5,6,7,8)[f])
findInterval(z,c(48,60,81),rightmost.closed=TRUE)
findInterval(z,c(48,60,81),left.open=TRUE,all.inside=TRUE)
paste(g,k,b)
paste0('n',z/7)
toupper(substr(g,1,2))
grepl('^d',g,ignore.case=TRUE)
levels(f)
factor(g)
factor(f)
as.factor(f)
droplevels(f)
factor(b)
factor(x*1e5)
factor(k,levels=c(10,1))
factor(k,labels=c('one','more','more'))
factor(k,labels='L')
factor(k,exclude=c(10,NA))
ordered(g,levels=c('b','control','Drug'))
relevel(f,'hi')
relevel(factor(k),ref=2)
interaction(k,g)
interaction(b,f,drop=TRUE,sep='_',lex.order=TRUE)
cut(z,3)
cut(z*0+5,2)
cut(z,c(44,66,81))
cut(z,c(44,66,81),include.lowest=TRUE)
cut(z,c(44,66,81),right=FALSE,include.lowest=TRUE,ordered_result=TRUE)
cut(x,c(-Inf,0,1.0001,1.0002,Inf))
cut(z*100,c(0,5000,10000))
cut(z*100,c(0,5000,10000),dig.lab=5)
cut(z,quantile(z,0:3/3),include.lowest=TRUE)
cut(z,c(50,60,70),labels=FALSE)
cut(z,2,labels=c('young','old'))
survival::strata(k)
strata(f,g)
strata(b,k,f)
strata(arm=g)
strata(k,g,shortlabel=TRUE,sep='/')
strata(k,na.group=TRUE)
scale(x)
scale(z,center=FALSE)
scale(cbind(x,z),c(1,2),FALSE)
poly(z,4)
poly(z,2,raw=TRUE)
splines::ns(x,df=3)
ns(z,knots=c(55,65),Boundary.knots=c(45,78))
bs(z,df=5,degree=2,intercept=TRUE)
cbind(x,z,one=1)*k
cbind(x,z)[,'z']
rowMeans(cbind(x,k),na.rm=TRUE)
cbind(z,z^2)%*%c(1,-1)
matrix(c(1,-1,0,1,1,-1),nrow=2,byrow=TRUE)
t(rbind(1:3,matrix(1:6,2)))
)---")

evaluate <- function(text) {
  value <- eval(str2lang(text), d)
  list(
    label = deparse1(str2lang(text)),
    kind = if (is.ordered(value)) "ordered" else if (is.factor(value)) "factor" else
      if (is.matrix(value)) "matrix" else mode(value),
    levels = if (is.factor(value)) I(levels(value)),
    values = I(if (is.matrix(value)) matrix(value, nrow(value)) else as.vector(value))
  )
}

formulas <- lines(r"---(
y ~ (a + b) * (c + d)
y ~ (a + b):(c + d)
y ~ (a + b + c + d)^3 - a:b
y ~ (a*b + c)^2
y ~ (a + b)/(c + d)
y ~ a/b/c
y ~ (a + b) %in% (c + d) + c
y ~ b:a + c*d*a + a + b - c:d:a + a:b
y ~ a:b + a:c + b:c:d
y ~ a + (b - a) - 1
y ~ -1 + a + 1
y ~ 0 + a:b
y ~ a - 0
y ~ -a + b + a
y ~ a:a + (a > 1) + !b
y ~ c + log(a) + . - b
log(y) + a ~ .^2
y ~ a * strata(b, c) + offset(d)
~ `a b` * splines::ns(a, 2)
y ~ 1
)---")

expand <- function(text) {
  model <- terms(as.formula(text), data = data.frame(y = 1, a = 1, b = 1, c = 1, d = 1))
  coding <- attr(model, "factors")
  list(
    text = deparse1(as.formula(text)),
    labels = I(attr(model, "term.labels")),
    intercept = attr(model, "intercept") == 1,
    contrasts = lapply(seq_along(attr(model, "term.labels")), function(j) I(coding[coding[, j] > 0, j] == 1))
  )
}

updates <- list(
  c("y ~ a * b", ". ~ . - a:b + c"), c("y ~ a + offset(w) + b - 1", ". ~ . + c"), c("y ~ a", ". ~ . - a"),
  c("y ~ a + b", "log(.) ~ I(.^2)"), c("y ~ a + b", "z ~ log(.)"), c("y ~ b:a + a", "~ . * c"),
  c("Surv(t, d) ~ a + strata(s)", ". ~ b + ."), c("~ a", "~ (. + b)^2")
)

numbers <- c(1e5, 1e-4, 123456, 0.1 + 0.2, 1 / 3, 1e15, 0.001234, 120000, -2.5e-8, 1234567.1, 1e300, 99999.5)
words <- c("a", "B", "A", "b", "_x", "1", "10", "2", "a b", "ab", "a-c", "<5", ">5", "\u00e9", "f", "5-9", "(a", "a.b")
near <- c(1, 1 + 1e-8, 1 + 2e-8, 0.1 + 0.2, 0.3, 1000, 1000 + 1e-6, 1000 + 1e-4)
fit <- coxph(Surv(z, rep(1, 10)) ~ strata(k) + strata(b, g), d, x = TRUE)

store("formula", list(
  data = as.list(d),
  expressions = each(expressions, evaluate),
  formulas = each(formulas, expand),
  updates = lapply(updates, function(p) c(p, deparse1(update(as.formula(p[1]), as.formula(p[2]))))),
  numbers = list(values = sprintf("%.17g", numbers), labels = as.character(numbers)),
  words = sort(words),
  polynomial = list(values = contr.poly(6), names = colnames(contr.poly(6))),
  near_ties = list(times = sprintf("%.17g", near), merged = sprintf("%.17g", aeqSurv(Surv(near))[, 1])),
  crossed_strata = list(levels = levels(fit$strata), rows = as.character(fit$strata)),
  integer_label = colnames(model.matrix(~ I(z + 2L) - 1, d))
))
